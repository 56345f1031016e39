load("//third_party:torch.bzl", "torch_library")

package(default_visibility = [
    "//models:__subpackages__",
    "//tools:__subpackages__",
])

cc_library(
    name = "config",
    srcs = ["t5_config.cc"],
    hdrs = ["t5_config.h"],
    deps = [
        "//base:json",
        "//base:setting",
        "//base:status",
    ],
)

torch_library(
    name = "family",
    srcs = ["t5.cc"],
    deps = [
        ":config",
        "//base:portable_math",
        "//kernels",
        "//models/nn:transformer",
        "//models/summarization",
    ],
    alwayslink = True,
)
