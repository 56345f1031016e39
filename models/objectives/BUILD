load("//third_party:torch.bzl", "torch_library")

package(default_visibility = [
    "//api:__pkg__",
    "//eval:__subpackages__",
    "//models:__subpackages__",
    "//tools:__subpackages__",
    "//trainer:__subpackages__",
])

torch_library(
    name = "likelihood",
    srcs = ["likelihood.cc"],
    hdrs = ["likelihood.h"],
    deps = [
        "//kernels",
        "//models:task",
    ],
)

torch_library(
    name = "ctc",
    srcs = ["ctc.cc"],
    hdrs = ["ctc.h"],
    deps = [
        "//kernels",
        "//models:task",
        "//models/search:speech_search",
    ],
)

torch_library(
    name = "policy_loss",
    srcs = ["policy_loss.cc"],
    hdrs = ["policy_loss.h"],
    deps = [
        ":likelihood",
        "//kernels",
        "//models/search:generation",
    ],
)
