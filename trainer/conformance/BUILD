load("//third_party:torch.bzl", "torch_library")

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

exports_files(
    ["summaries.jsonl"],
    visibility = ["//trainer:__pkg__"],
)
