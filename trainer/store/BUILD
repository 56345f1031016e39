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
    name = "store",
    srcs = [
        "flat_parameters.cc",
        "gradient_taps.h",
        "memory_advice.cc",
        "parameter_store.cc",
        "replicated_store.cc",
        "shard.cc",
    ] + glob(["sharded/*"]),
    hdrs = [
        "flat_parameters.h",
        "gradient_sum.h",
        "memory_advice.h",
        "parameter_store.h",
        "replicated_store.h",
        "shard.h",
        "store_options.h",
    ],
    deps = [
        "//base:setting",
        "//base:status",
        "//comm:communicator",
        "//eval:replicas",
        "//kernels",
        "//kernels:lazy_tensor",
        "//models:task",
        "//models/io:model_folder",
        "//models/io:placeholder",
    ],
)
