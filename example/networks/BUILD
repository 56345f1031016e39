load("@lockstep//api:programs.bzl", "lockstep_programs")

lockstep_programs(
    name = "networks",
    srcs = [
        "recognizer.cc",
        "summarizer.cc",
    ],
    conformance = [
        "recognizer.flags",
        "summarizer.flags",
    ],
    data = glob(["data/*"]),
    simulated_gpu = True,
)
