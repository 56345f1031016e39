load("//base/program:program.bzl", "program")
load("//third_party:torch.bzl", "torch_library")

package(default_visibility = [
    "//tools:__subpackages__",
    "//trainer:__subpackages__",
])

cc_library(
    name = "stop_signals",
    srcs = ["stop_signals.cc"],
    hdrs = ["stop_signals.h"],
    deps = ["//third_party:glog"],
)

cc_library(
    name = "hook",
    hdrs = [
        "hook.h",
    ],
    visibility = [
        "//api:__pkg__",
        "//trainer:__subpackages__",
    ],
    deps = [
        "//comm:communicator",
        "//trainer/step:step_result",
    ],
)

torch_library(
    name = "loop",
    srcs = [
        "loop.cc",
    ],
    hdrs = [
        "loop.h",
    ],
    deps = [
        ":stop_signals",
        "//base:progress",
        "//base:status",
        "//eval:replicas",
        "//trainer/checkpoint:checkpointer",
        "//trainer/reporters",
    ],
)

torch_library(
    name = "run",
    srcs = [
        "dry_run.cc",
        "resume.cc",
        "resume.h",
        "run.cc",
        "run_folder.cc",
        "run_inputs.cc",
        "run_messages.cc",
        "run_messages.h",
    ],
    hdrs = [
        "run.h",
        "run_folder.h",
        "run_inputs.h",
    ],
    deps = [
        ":loop",
        ":stop_signals",
        "//base:file",
        "//base:progress",
        "//base:status",
        "//base/program",
        "//base/text",
        "//eval:common_flags",
        "//eval:mean_reward",
        "//eval:replicas",
        "//models/io:model_folder",
        "//trainer/reporters",
        "//trainer/reporters/pages",
        "//trainer/store",
        "//trainer/store:freeze",
    ],
)

torch_library(
    name = "run_flags",
    srcs = [
        "run_flags.cc",
    ],
    hdrs = [
        "run_flags.h",
    ],
    deps = [
        ":run",
        "//base:status",
        "//base/program",
        "//third_party:gflags",
    ],
)

filegroup(
    name = "recipes",
    srcs = glob(["recipes/*"]),
)

filegroup(
    name = "demo",
    srcs = glob(["demo/**"]),
)

program(
    name = "train",
    srcs = ["train_main.cc"],
    data = [":demo"],
    library = torch_library,
    deps = [
        ":run",
        ":run_flags",
        "//base:file",
        "//base:shipped",
        "//base:status",
        "//base/program",
        "//base/text",
        "//models:families",
        "//models/lora",
    ],
)

filegroup(
    name = "testdata",
    srcs = glob(["testdata/**"]),
)
