load("//third_party:torch.bzl", "torch_library")

package(default_visibility = [
    "//tools:__subpackages__",
    "//trainer:__subpackages__",
])

cc_library(
    name = "schedule",
    srcs = ["schedule.cc"],
    hdrs = ["schedule.h"],
    deps = [
        "//base:portable_math",
        "//base:setting",
    ],
)

torch_library(
    name = "updater",
    srcs = [
        "optimizer.cc",
        "pieces.h",
        "rate_factors.cc",
        "updater.cc",
    ],
    hdrs = [
        "optimizer.h",
        "rate_factors.h",
        "updater.h",
    ],
    deps = [
        ":schedule",
        "//base:json",
        "//base:portable_math",
        "//base:random",
        "//base:setting",
        "//base:status",
        "//base/text",
        "//kernels",
        "//models/objectives:starting_weights",
        "//trainer/store",
        "//trainer/store:freeze",
    ],
)
