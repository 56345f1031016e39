load("//third_party:torch.bzl", "torch_library")

package(default_visibility = [
    "//models:__subpackages__",
    "//tools:__subpackages__",
])

torch_library(
    name = "config",
    srcs = ["bart_config.cc"],
    hdrs = ["bart_config.h"],
    deps = [
        "//base:json",
        "//base:setting",
        "//models/nn:transformer",
        "//models/summarization",
    ],
)

torch_library(
    name = "family",
    srcs = ["bart.cc"],
    deps = [
        ":config",
        "//models/nn:transformer",
    ],
    alwayslink = True,
)
