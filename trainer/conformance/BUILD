load("//third_party:torch.bzl", "torch_library", "torch_test")

package(
    default_testonly = True,
    default_visibility = ["//api:__pkg__"],
)

filegroup(
    name = "cases",
    srcs = glob(["*.flags"]),
)

torch_library(
    name = "conformance",
    srcs = ["conformance_test.cc"],
    data = glob(["*.jsonl"]) + [
        "//models/asr:testdata",
        "//trainer:demo",
    ],
    deps = [
        "//base:program",
        "//base:testing",
        "//base:text",
        "//eval:common_flags",
        "//eval:replicas",
        "//models:families",
        "//trainer:run_flags",
    ],
    alwayslink = True,
)

cc_test(
    name = "conformance_test",
    size = "medium",
    args = ["$(rootpaths :cases)"],
    data = [":cases"],
    tags = ["threads"],
    deps = [":conformance"],
)

torch_test(
    name = "gpu_budgets_test",
    size = "medium",
    srcs = ["gpu_budgets_test.cc"],
    data = glob(["*.jsonl"]) + [
        ":cases",
        "//models/asr:testdata",
        "//trainer:demo",
    ],
    tags = ["simulated_gpu"],
    deps = [
        "//base:program",
        "//base:testing",
        "//eval:common_flags",
        "//eval:replicas",
        "//kernels/simulated_gpu",
        "//models:families",
        "//trainer:run_flags",
    ],
)

exports_files(
    ["summaries.jsonl"],
    visibility = ["//trainer:__pkg__"],
)
