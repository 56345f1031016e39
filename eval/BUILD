load("//third_party:torch.bzl", "torch_binary", "torch_library")

package(default_visibility = [
    "//tools:__subpackages__",
    "//trainer:__pkg__",
])

cc_library(
    name = "metrics",
    srcs = ["metrics.cc"],
    hdrs = ["metrics.h"],
    deps = ["//base:text"],
)

torch_library(
    name = "evaluator",
    srcs = ["evaluator.cc"],
    hdrs = [
        "evaluator.h",
        "losses.h",
    ],
    deps = [
        ":metrics",
        "//base:file",
        "//base:json",
        "//base:status",
        "//comm:communicator",
        "//data:batch_plan",
        "//models:task",
    ],
)

torch_library(
    name = "common_flags",
    srcs = ["common_flags.cc"],
    hdrs = ["common_flags.h"],
    deps = [
        "//base:status",
        "//comm:job",
        "//third_party:gflags",
    ],
)

torch_binary(
    name = "evaluate",
    srcs = ["evaluate_main.cc"],
    deps = [
        ":common_flags",
        ":evaluator",
        "//base:file",
        "//base:program",
        "//base:status",
        "//data:batch_plan",
        "//models:families",
        "//models:model_folder",
        "//models:registry",
    ],
)

cc_test(
    name = "metrics_test",
    size = "small",
    srcs = ["metrics_test.cc"],
    deps = [
        ":metrics",
        "//third_party:gtest",
    ],
)
