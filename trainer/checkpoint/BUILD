load("//third_party:torch.bzl", "torch_library")

package(default_visibility = [
    "//tools:__subpackages__",
    "//trainer:__subpackages__",
])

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
        "//kernels:lazy_tensor",
        "//models:registry",
        "//models/io:model_folder",
        "//models/lora",
    ],
)

torch_library(
    name = "checkpointer",
    srcs = [
        "checkpointer.cc",
        "model_selection.cc",
    ],
    hdrs = [
        "checkpointer.h",
        "model_selection.h",
    ],
    deps = [
        ":checkpoint_folder",
        ":model_average",
        "//base:file",
        "//base:status",
        "//base/text",
        "//eval:evaluator",
        "//eval:mean_reward",
        "//models/io:model_folder",
        "//trainer/reporters",
        "//trainer/step",
        "//trainer/step:position",
    ],
)
