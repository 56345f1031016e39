load("//third_party:torch.bzl", "torch_library", "torch_test")
load(":simulated.bzl", "simulated_gpu_test")

package(
    default_testonly = True,
    default_visibility = [
        "//api:__pkg__",
        "//tools/checks:__pkg__",
        "//tools/kit:__pkg__",
    ],
)

# One for each family.
filegroup(
    name = "cases",
    srcs = glob(
        ["*.flags"],
        exclude = ["gpu_*"],
    ),
)

# Those, and variants with the options that take other paths on a GPU.
filegroup(
    name = "gpu_cases",
    srcs = glob(["*.flags"]),
)

filegroup(
    name = "corpora",
    srcs = glob(["*.jsonl"]) + [
        "//models/asr:testdata",
        "//models/summarization:testdata",
        "//trainer:demo",
    ],
)

cc_library(
    name = "flagfile_cases",
    hdrs = ["flagfile_cases.h"],
    deps = [
        "//base:file",
        "//base:random",
        "//base/testing",
    ],
)

torch_library(
    name = "conformance",
    srcs = ["conformance_test.cc"],
    data = [":corpora"],
    deps = [
        ":flagfile_cases",
        "//base/program",
        "//base/testing",
        "//base/text",
        "//eval:replicas",
        "//models:families",
        "//trainer:run_flags",
    ],
    alwayslink = True,
)

cc_test(
    name = "conformance_test",
    size = "medium",
    args = [
        "--lora",
        "--rewards",
        "--sharding",
        "$(rootpaths :cases)",
    ],
    data = [":cases"],
    tags = ["threads"],
    deps = [":conformance"],
)

sh_test(
    name = "portable_bits_test",
    size = "medium",
    srcs = ["portable_bits_test.sh"],
    data = [
        "hashes.txt",
        ":corpora",
        ":gpu_cases",
        "//trainer:train",
        "//trainer/tests:test_helpers",
    ],
)

torch_library(
    name = "on_gpu",
    srcs = ["gpu_conformance_test.cc"],
    deps = [
        ":flagfile_cases",
        "//base:json",
        "//base:machine",
        "//base:random",
        "//base/testing",
        "//base/text",
        "//comm:job",
        "//models/io:model_folder",
    ],
    alwayslink = True,
)

simulated_gpu_test(
    name = "simulated_gpu_test",
    args = [
        "--lora",
        "--sharding",
    ],
    data = [":corpora"],
    flagfiles = [":gpu_cases"],
    shard_count = 4,
)

torch_test(
    name = "gpu_budgets_test",
    size = "medium",
    srcs = ["gpu_budgets_test.cc"],
    data = [
        ":cases",
        ":corpora",
    ],
    tags = ["simulated_gpu"],
    deps = [
        "//base/program",
        "//base/testing",
        "//kernels/simulated_gpu",
        "//models:families",
        "//models/nn:layers",
        "//trainer:run",
        "//trainer:run_flags",
    ],
)

exports_files(
    ["summaries.jsonl"],
    visibility = ["//trainer:__subpackages__"],
)
