load("//third_party:torch.bzl", "torch_binary", "torch_library", "torch_test")

package(default_visibility = ["//tools:__subpackages__"])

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
        "//base:text",
    ],
)

cc_library(
    name = "votes",
    srcs = ["votes.cc"],
    hdrs = ["votes.h"],
    deps = ["//third_party:glog"],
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
        "//base:text",
        "//comm:communicator",
        "//kernels",
        "//models:model_folder",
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
        "//base:text",
        "//comm:deal",
        "//data:batch_plan",
        "//data:prefetcher",
        "//eval:evaluator",
        "//models:task",
    ],
)

torch_library(
    name = "step",
    srcs = ["step_runner.cc"],
    hdrs = [
        "loss_scale.h",
        "step_result.h",
        "step_runner.h",
    ],
    deps = [
        ":gradient_reducer",
        ":position",
        ":step_source",
        ":updater",
        ":votes",
        "//base:progress",
        "//base:status",
        "//base:text",
        "//comm:communicator",
        "//eval:evaluator",
        "//models:layers",
        "//models:task",
    ],
)

cc_library(
    name = "checkpoint_folder",
    srcs = [
        "checkpoint_folder.cc",
        "run_folder.cc",
    ],
    hdrs = [
        "checkpoint_folder.h",
        "run_folder.h",
    ],
    deps = [
        "//base:file",
        "//base:json",
        "//base:status",
        "//base:text",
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
        "//base:text",
        "//models:model_folder",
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
        "//base:file",
        "//base:json",
        "//base:progress",
        "//base:status",
        "//base:text",
        "//third_party:protobuf",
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
        "//base:progress",
        "//base:status",
        "//base:text",
        "//comm:launcher",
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
        "//base:file",
        "//base:progress",
        "//base:status",
        "//base:text",
        "//eval:evaluator",
        "//models:model_folder",
    ],
)

torch_library(
    name = "run",
    srcs = [
        "dry_run.cc",
        "run.cc",
        "run_inputs.cc",
    ],
    hdrs = [
        "run.h",
        "run_inputs.h",
        "run_options.h",
    ],
    deps = [
        ":checkpoint_folder",
        ":loop",
        ":reporters",
        "//base:file",
        "//base:progress",
        "//base:status",
        "//base:text",
        "//comm:job",
        "//models:model_folder",
        "//models:registry",
    ],
)

torch_library(
    name = "train_flags",
    srcs = [
        "step_flags.cc",
        "task_flags.cc",
        "train_flags.cc",
    ],
    hdrs = [
        "step_flags.h",
        "task_flags.h",
        "train_flags.h",
    ],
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
        "//base:status",
        "//models:layers",
        "//models:model_folder",
        "//models:task",
    ],
)

cc_library(
    name = "toy_run",
    testonly = True,
    hdrs = ["toy_run.h"],
    deps = [
        ":run",
        ":toy_task",
        "//base:testing",
    ],
)

torch_test(
    name = "ranks_test",
    size = "medium",
    srcs = ["ranks_test.cc"],
    deps = [
        ":step",
        ":toy_task",
        "//comm:on_ranks",
    ],
)

torch_test(
    name = "update_test",
    srcs = ["update_test.cc"],
    data = ["testdata/updates.json"],
    deps = [
        ":position",
        ":step",
        ":toy_task",
        ":updater",
        "//base:testing",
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
    deps = [
        ":model_average",
        ":toy_run",
    ],
)

TINY_RUN = [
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
        "//base:testing",
        "//comm:launcher",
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
    data = TINY_RUN + ["//eval:evaluate"] + glob(["testdata/format-*/**"]),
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
        ":train",
        "//eval:evaluate",
        "//eval:predict",
        "//eval:score",
    ],
)

sh_test(
    name = "same_bits_gpu_test",
    size = "large",
    srcs = ["same_bits_gpu_test.sh"],
    data = TINY_RUN,
    tags = ["gpu"],
)
