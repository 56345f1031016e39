load("//base/program:program.bzl", "program")
load("//third_party:torch.bzl", "torch_library")

package(default_visibility = [
    "//eval:__subpackages__",
    "//tools:__subpackages__",
    "//trainer:__subpackages__",
])

cc_library(
    name = "losses",
    hdrs = ["losses.h"],
    deps = [
        "//base:json",
        "//models:task",
    ],
)

torch_library(
    name = "batch_loader",
    srcs = ["batch_loader.cc"],
    hdrs = ["batch_loader.h"],
    deps = [
        "//base:progress",
        "//base:status",
        "//comm:communicator",
        "//comm:job",
        "//data/batching:worker_pool",
        "//models:task",
    ],
)

torch_library(
    name = "evaluator",
    srcs = ["evaluator.cc"],
    hdrs = [
        "evaluator.h",
    ],
    deps = [
        ":batch_loader",
        ":losses",
        "//base:status",
        "//base/program:progress_line",
        "//comm:communicator",
        "//data/batching:batch_plan",
        "//eval/metrics",
        "//models:task",
        "//models/nn:layers",
    ],
)

torch_library(
    name = "mean_reward",
    srcs = ["mean_reward.cc"],
    hdrs = ["mean_reward.h"],
    deps = [
        ":evaluator",
        "//base:progress",
        "//base:status",
        "//comm:communicator",
        "//models/rewards",
    ],
)

torch_library(
    name = "replicas",
    srcs = ["replicas.cc"],
    hdrs = ["replicas.h"],
    deps = [
        "//base:status",
        "//comm:communicator",
        "//kernels:lazy_tensor",
        "//models:task",
    ],
)

torch_library(
    name = "common_flags",
    srcs = ["common_flags.cc"],
    hdrs = ["common_flags.h"],
    deps = [
        ":evaluator",
        "//base:status",
        "//base/program",
        "//comm:job",
        "//data/batching:batch_plan",
        "//models:registry",
        "//models/io:model_folder",
        "//third_party:gflags",
    ],
)

torch_library(
    name = "evaluation_report",
    srcs = ["evaluation_report.cc"],
    hdrs = ["evaluation_report.h"],
    deps = [
        ":evaluator",
        "//base:file",
        "//base:status",
        "//data/records",
        "//eval/scoring:score_report",
    ],
)

program(
    name = "evaluate",
    srcs = ["evaluate_main.cc"],
    library = torch_library,
    deps = [
        ":common_flags",
        ":evaluation_report",
        ":evaluator",
        ":mean_reward",
        ":replicas",
        "//base:progress",
        "//base:status",
        "//base/program",
        "//models:families",
    ],
)

program(
    name = "predict",
    srcs = ["predict_main.cc"],
    library = torch_library,
    deps = [
        ":common_flags",
        ":evaluator",
        ":replicas",
        "//base:status",
        "//base/program",
        "//base/text",
        "//eval/outputs",
        "//models:families",
    ],
)

program(
    name = "score",
    srcs = ["score_main.cc"],
    deps = [
        "//base:file",
        "//base:setting",
        "//base:status",
        "//base/program",
        "//eval/scoring:score_report",
        "//third_party:gflags",
    ],
)
