load("@lockstep//api:programs.bzl", "lockstep_programs")

lockstep_programs(
    name = "truecaser",
    srcs = ["truecaser.cc"],
    conformance = ["conformance.flags"],
    data = ["sentences.txt"],
    simulated_gpu = True,
)
