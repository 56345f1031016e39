load("//third_party:torch.bzl", "torch_library")

package(default_visibility = [
    "//tools:__subpackages__",
    "//trainer:__subpackages__",
])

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
        "//base:setting",
        "//base:status",
        "//comm:communicator",
        "//kernels",
        "//models/io:model_folder",
    ],
)
