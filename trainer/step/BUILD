load("//third_party:torch.bzl", "torch_library")

package(default_visibility = [
    "//tools:__subpackages__",
    "//trainer:__subpackages__",
])

cc_library(
    name = "position",
    srcs = [
        "interval.cc",
        "run_length.cc",
    ],
    hdrs = [
        "interval.h",
        "position.h",
        "run_length.h",
    ],
    deps = [
        "//base:json",
        "//base:status",
        "//base/text",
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
        "//base:setting",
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
        ":step_source",
        "//base:json",
        "//base:progress",
        "//base:status",
        "//base/text",
        "//comm:communicator",
        "//kernels:lazy_tensor",
        "//models:task",
        "//models/nn:layers",
        "//trainer:hook",
        "//trainer/optim:updater",
        "//trainer/store",
    ],
)

cc_library(
    name = "step_result",
    hdrs = [
        "step_result.h",
    ],
    deps = [
        ":position",
        "//eval:losses",
    ],
)
