load("//third_party:torch.bzl", "torch_library", "torch_test")

package(default_visibility = [
    "//eval:__pkg__",
    "//models:__subpackages__",
    "//tools:__subpackages__",
    "//trainer:__pkg__",
])

cc_library(
    name = "task",
    hdrs = ["task.h"],
    deps = [
        "//base:json",
        "//base:random",
        "//third_party:torch",
    ],
)

torch_library(
    name = "registry",
    srcs = ["registry.cc"],
    hdrs = ["registry.h"],
    deps = [
        ":model_folder",
        ":task",
        "//base:json",
        "//base:status",
        "//base:text",
        "//data:augmentation",
        "//data:vocabulary",
    ],
)

torch_library(
    name = "model_folder",
    srcs = [
        "model_folder.cc",
        "safetensors.cc",
    ],
    hdrs = [
        "model_folder.h",
        "safetensors.h",
    ],
    deps = [
        "//base:file",
        "//base:json",
        "//base:status",
        "//base:text",
    ],
)

torch_library(
    name = "layers",
    srcs = ["layers.cc"],
    hdrs = ["layers.h"],
    deps = [
        "//base:random",
        "//kernels",
    ],
)

# The model families that the binaries know.
cc_library(
    name = "families",
    deps = ["//models/asr:conformer_task"],
)

torch_test(
    name = "model_folder_test",
    srcs = ["model_folder_test.cc"],
    deps = [
        ":model_folder",
        "//base:testing",
    ],
)
