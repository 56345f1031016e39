load("//third_party:torch.bzl", "torch_library", "torch_test")

package(default_visibility = [
    "//models:__subpackages__",
    "//tools:__subpackages__",
])

torch_library(
    name = "conformer",
    srcs = ["conformer.cc"],
    hdrs = ["conformer.h"],
    deps = [
        "//base:json",
        "//base:status",
        "//kernels",
        "//models/asr:attention_decoder",
        "//models/nn:layers",
    ],
)

torch_library(
    name = "conformer_task",
    srcs = ["conformer_task.cc"],
    visibility = ["//models:__subpackages__"],
    deps = [
        ":conformer",
        "//base:status",
        "//data/features:normalization",
        "//kernels",
        "//models:registry",
        "//models/asr:speech_task",
        "//models/io:model_folder",
    ],
    alwayslink = True,
)

torch_test(
    name = "conformer_test",
    srcs = ["conformer_test.cc"],
    deps = [
        ":conformer",
        "//models/asr:speech_task",
        "//models/io:model_folder",
    ],
)
