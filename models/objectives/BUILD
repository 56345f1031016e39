load("//third_party:torch.bzl", "torch_library")

package(default_visibility = [
    "//api:__pkg__",
    "//eval:__subpackages__",
    "//models:__subpackages__",
    "//tools:__subpackages__",
    "//trainer:__subpackages__",
])

torch_library(
    name = "objective",
    srcs = ["objective.cc"],
    hdrs = ["objective.h"],
    deps = [
        "//models:task",
        "//models/nn:conditioned",
    ],
)

torch_library(
    name = "ctc",
    srcs = ["ctc.cc"],
    hdrs = ["ctc.h"],
    deps = [
        ":objective",
        "//kernels",
        "//models/search:speech_search",
    ],
)

torch_library(
    name = "likelihood",
    srcs = ["likelihood.cc"],
    hdrs = ["likelihood.h"],
    deps = [
        ":objective",
        "//kernels",
    ],
)

torch_library(
    name = "self_critical",
    srcs = ["self_critical.cc"],
    hdrs = ["self_critical.h"],
    deps = [
        ":likelihood",
        ":objective",
        "//eval/metrics",
        "//kernels",
        "//models/search:generation",
    ],
)
