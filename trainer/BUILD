load("//base/program:program.bzl", "program")
load("//third_party:torch.bzl", "torch_library", "torch_test")

package(default_visibility = [
    "//tools:__subpackages__",
    "//trainer:__subpackages__",
])

cc_library(
    name = "schedule",
    srcs = ["schedule.cc"],
    hdrs = ["schedule.h"],
)

cc_library(
    name = "position",
    srcs = ["interval.cc"],
    hdrs = [
        "interval.h",
        "position.h",
    ],
    deps = [
        "//base:json",
        "//base:status",
        "//base/text",
    ],
)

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
        "step_result.h",
        "votes.h",
    ],
    visibility = ["//api:__pkg__"],
    deps = [
        ":position",
        "//comm:communicator",
        "//eval:losses",
    ],
)

torch_library(
    name = "freeze",
    srcs = ["freeze.cc"],
    hdrs = ["freeze.h"],
    deps = [
        "//base:status",
        "//base/text",
    ],
)

torch_library(
    name = "gradient_reducer",
    srcs = [
        "flat_parameters.cc",
        "gradient_reducer.cc",
        "shard.cc",
    ],
    hdrs = [
        "flat_parameters.h",
        "gradient_reducer.h",
        "shard.h",
    ],
    deps = [
        "//base:status",
        "//comm:communicator",
        "//kernels",
        "//models/io:model_folder",
    ],
)

torch_library(
    name = "updater",
    srcs = [
        "optimizer.cc",
        "updater.cc",
    ],
    hdrs = [
        "optimizer.h",
        "updater.h",
    ],
    deps = [
        ":gradient_reducer",
        ":schedule",
        "//base:json",
        "//base:random",
        "//base:status",
        "//kernels",
    ],
)

torch_library(
    name = "step_source",
    srcs = [
        "step_source.cc",
        "training_data.cc",
    ],
    hdrs = [
        "step_source.h",
        "training_data.h",
    ],
    deps = [
        ":position",
        "//base:progress",
        "//base:status",
        "//base/text",
        "//comm:deal",
        "//data/batching:batch_plan",
        "//eval:batch_loader",
        "//models:task",
    ],
)

torch_library(
    name = "step",
    srcs = ["step_runner.cc"],
    hdrs = [
        "loss_scale.h",
        "step_runner.h",
    ],
    deps = [
        ":gradient_reducer",
        ":hook",
        ":position",
        ":step_source",
        ":updater",
        "//base:progress",
        "//base:status",
        "//base/text",
        "//comm:communicator",
        "//models:task",
        "//models/nn:layers",
    ],
)

cc_library(
    name = "checkpoint_folder",
    srcs = [
        "checkpoint_folder.cc",
    ],
    hdrs = [
        "checkpoint_folder.h",
    ],
    deps = [
        "//base:file",
        "//base:json",
        "//base:status",
        "//base/text",
        "//third_party:glog",
    ],
)

torch_library(
    name = "model_average",
    srcs = ["model_average.cc"],
    hdrs = ["model_average.h"],
    deps = [
        ":checkpoint_folder",
        "//base:file",
        "//base:status",
        "//base/text",
        "//models/io:model_folder",
    ],
)

cc_library(
    name = "report_files",
    srcs = [
        "reporters/event_file.cc",
        "reporters/metrics_file.cc",
        "reporters/report_page.cc",
    ],
    hdrs = [
        "reporters/dev_summary.h",
        "reporters/event_file.h",
        "reporters/metrics_file.h",
        "reporters/report_page.h",
    ],
    deps = [
        ":tensorboard",
        "//base:file",
        "//base:json",
        "//base:progress",
        "//base:status",
        "//base/text",
    ],
)

torch_library(
    name = "reporters",
    srcs = [
        "reporters/console.cc",
        "reporters/files.cc",
        "reporters/pace.cc",
    ],
    hdrs = [
        "reporters/console.h",
        "reporters/files.h",
        "reporters/pace.h",
        "reporters/reporter.h",
    ],
    deps = [
        ":report_files",
        ":step",
        ":stop_signals",
        "//base:machine",
        "//base:progress",
        "//base:status",
        "//base/text",
        "//comm:communicator",
    ],
)

torch_library(
    name = "loop",
    srcs = [
        "checkpointer.cc",
        "loop.cc",
        "model_selection.cc",
    ],
    hdrs = [
        "checkpointer.h",
        "loop.h",
        "model_selection.h",
    ],
    deps = [
        ":checkpoint_folder",
        ":model_average",
        ":position",
        ":reporters",
        ":step",
        ":stop_signals",
        "//base:file",
        "//base:progress",
        "//base:status",
        "//base/text",
        "//eval:evaluator",
        "//eval:replicas",
        "//models/io:model_folder",
    ],
)

torch_library(
    name = "run",
    srcs = [
        "dry_run.cc",
        "run.cc",
        "run_folder.cc",
        "run_folder.h",
        "run_inputs.cc",
    ],
    hdrs = [
        "run.h",
        "run_inputs.h",
        "run_options.h",
    ],
    deps = [
        ":checkpoint_folder",
        ":freeze",
        ":loop",
        ":reporters",
        ":stop_signals",
        "//base:file",
        "//base:progress",
        "//base:status",
        "//base/text",
        "//comm:job",
        "//eval:replicas",
        "//models:registry",
        "//models/io:model_folder",
    ],
)

torch_library(
    name = "run_flags",
    srcs = [
        "run_flags.cc",
        "step_flags.cc",
        "task_flags.cc",
    ],
    hdrs = [
        "run_flags.h",
        "step_flags.h",
        "task_flags.h",
    ],
    deps = [
        ":run",
        "//base/program",
        "//base/text",
        "//eval:common_flags",
        "//eval:rouge_flags",
        "//third_party:gflags",
    ],
)

torch_test(
    name = "run_flags_test",
    srcs = ["run_flags_test.cc"],
    deps = [
        ":run_flags",
        "//base/testing",
        "//models:families",
    ],
)

filegroup(
    name = "recipes",
    srcs = glob(["recipes/*"]),
)

filegroup(
    name = "test_helpers",
    srcs = ["test_helpers.sh"],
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
        "//base:status",
        "//base/program",
        "//base/text",
        "//models:families",
    ],
)

cc_library(
    name = "toy_task",
    testonly = True,
    hdrs = ["toy_task.h"],
    deps = [
        "//base:status",
        "//models:task",
        "//models/io:model_folder",
        "//models/nn:layers",
    ],
)

cc_library(
    name = "toy_run",
    testonly = True,
    hdrs = ["toy_run.h"],
    deps = [
        ":run",
        ":toy_task",
        "//base/testing",
    ],
)

torch_test(
    name = "ranks_test",
    size = "medium",
    srcs = ["ranks_test.cc"],
    tags = ["threads"],
    deps = [
        ":step",
        ":toy_task",
        "//comm:on_ranks",
        "//eval:evaluator",
        "//eval:replicas",
    ],
)

torch_test(
    name = "update_test",
    srcs = ["update_test.cc"],
    data = ["testdata/updates.json"],
    deps = [
        ":freeze",
        ":position",
        ":step",
        ":toy_task",
        ":updater",
        "//base/testing",
        "//eval:replicas",
    ],
)

torch_test(
    name = "resume_test",
    size = "large",
    srcs = ["resume_test.cc"],
    deps = [":toy_run"],
)

torch_test(
    name = "run_test",
    srcs = ["run_test.cc"],
    tags = ["threads"],
    deps = [
        ":model_average",
        ":toy_run",
    ],
)

TINY_RUN = [
    ":test_helpers",
    ":demo",
    ":train",
    "testdata/clips.jsonl",
    "testdata/tiny.flags",
]

cc_test(
    name = "rank_faults_test",
    size = "medium",
    srcs = ["rank_faults_test.cc"],
    data = TINY_RUN,
    deps = [
        "//base:progress",
        "//base/testing",
        "//comm/launch:launcher",
        "//third_party:gtest",
    ],
)

sh_binary(
    name = "soak",
    srcs = ["soak.sh"],
    data = TINY_RUN,
)

sh_test(
    name = "soak_test",
    size = "medium",
    srcs = ["soak.sh"],
    args = ["10"],
    data = TINY_RUN,
)

sh_test(
    name = "formats_test",
    size = "small",
    srcs = ["formats_test.sh"],
    data = TINY_RUN + [
        "//eval:evaluate",
        "//trainer/conformance:summaries.jsonl",
    ] + glob(["testdata/format-*/**"]),
)

[sh_test(
    name = name,
    size = "medium",
    srcs = ["same_bits_test.sh"],
    args = args,
    data = [
        ":demo",
        ":test_helpers",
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
    name = "same_bits_speech_test",
    size = "medium",
    srcs = ["same_bits_speech_test.sh"],
    data = TINY_RUN + ["//models/asr:testdata"],
)

sh_test(
    name = "summaries_test",
    size = "medium",
    srcs = ["summaries_test.sh"],
    data = [
        ":test_helpers",
        ":train",
        "//eval:evaluate",
        "//eval:predict",
        "//eval:score",
    ],
)

genrule(
    name = "tensorboard_sources",
    srcs = ["reporters/tensorboard.proto"],
    outs = [
        "reporters/tensorboard.pb.cc",
        "reporters/tensorboard.pb.h",
    ],
    cmd = "$(location //third_party:protoc) --proto_path=$$(dirname $<) --cpp_out=$(RULEDIR)/reporters $<",
    tools = ["//third_party:protoc"],
)

cc_library(
    name = "tensorboard",
    srcs = ["reporters/tensorboard.pb.cc"],
    hdrs = ["reporters/tensorboard.pb.h"],
    deps = ["//third_party:protobuf"],
)
