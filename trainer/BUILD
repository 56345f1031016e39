load("//third_party:torch.bzl", "torch_binary", "torch_library", "torch_test")

package(default_visibility = ["//tools:__subpackages__"])

cc_library(
    name = "schedule",
    srcs = ["schedule.cc"],
    hdrs = ["schedule.h"],
)

torch_library(
    name = "gradient_reducer",
    srcs = [
        "flat_parameters.cc",
        "gradient_reducer.cc",
    ],
    hdrs = [
        "flat_parameters.h",
        "gradient_reducer.h",
    ],
    deps = [
        "//base:status",
        "//comm:communicator",
        "//kernels",
    ],
)

torch_library(
    name = "adamw",
    srcs = ["adamw.cc"],
    hdrs = ["adamw.h"],
    deps = [
        ":gradient_reducer",
        "//kernels",
    ],
)

torch_library(
    name = "step",
    srcs = [
        "step_runner.cc",
        "step_source.cc",
    ],
    hdrs = [
        "step_runner.h",
        "step_source.h",
    ],
    deps = [
        ":adamw",
        ":gradient_reducer",
        ":schedule",
        "//base:status",
        "//comm:communicator",
        "//comm:deal",
        "//data:batch_plan",
        "//eval:evaluator",
        "//models:task",
    ],
)

torch_library(
    name = "loop",
    srcs = ["loop.cc"],
    hdrs = ["loop.h"],
    deps = [
        ":step",
        "//base:status",
        "//comm:communicator",
        "//data:prefetcher",
        "//eval:evaluator",
    ],
)

torch_library(
    name = "run",
    srcs = [
        "model_selection.cc",
        "reporters.cc",
        "run.cc",
    ],
    hdrs = [
        "model_selection.h",
        "reporters.h",
        "run.h",
    ],
    deps = [
        ":loop",
        "//base:file",
        "//base:status",
        "//base:text",
        "//comm:job",
        "//models:model_folder",
        "//models:registry",
    ],
)

torch_library(
    name = "train_flags",
    srcs = ["train_flags.cc"],
    hdrs = ["train_flags.h"],
    deps = [
        ":run",
        "//base:program",
        "//base:text",
        "//eval:common_flags",
        "//eval:rouge_flags",
        "//third_party:gflags",
    ],
)

filegroup(
    name = "demo",
    srcs = glob(["demo/**"]),
)

torch_binary(
    name = "train",
    srcs = ["train_main.cc"],
    data = [":demo"],
    deps = [
        ":run",
        ":train_flags",
        "//base:file",
        "//base:program",
        "//base:status",
        "//models:families",
    ],
)

cc_library(
    name = "toy_task",
    testonly = True,
    hdrs = ["toy_task.h"],
    deps = [
        "//models:layers",
        "//models:model_folder",
        "//models:task",
    ],
)

torch_test(
    name = "ranks_test",
    size = "medium",
    srcs = ["ranks_test.cc"],
    deps = [
        ":loop",
        ":toy_task",
        "//comm:on_ranks",
    ],
)

torch_test(
    name = "update_test",
    srcs = ["update_test.cc"],
    deps = [
        ":loop",
        ":run",
        ":toy_task",
        "//base:testing",
    ],
)

[sh_test(
    name = name,
    size = "medium",
    srcs = ["same_bits_test.sh"],
    args = args,
    data = [
        ":demo",
        ":train",
        "//eval:evaluate",
    ],
) for name, args in [
    ("same_bits_test", []),
    (
        "same_bits_summaries_test",
        ["summaries"],
    ),
]]

sh_test(
    name = "summaries_test",
    size = "medium",
    srcs = ["summaries_test.sh"],
    data = [
        ":train",
        "//eval:evaluate",
        "//eval:predict",
        "//eval:score",
    ],
)
