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
        "//base:setting",
        "//base:status",
        "//kernels",
        "//models/asr",
        "//models/nn:layers",
        "//models/nn:transformer",
    ],
)

torch_library(
    name = "family",
    srcs = ["family.cc"],
    deps = [
        ":conformer",
        "//data/features:augmentation",
        "//data/features:normalization",
        "//models/asr",
    ],
    alwayslink = True,
)

torch_test(
    name = "conformer_test",
    srcs = ["conformer_test.cc"],
    deps = [
        ":conformer",
        "//models/io:model_folder",
        "//models/objectives",
    ],
)
