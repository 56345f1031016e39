load("//third_party:torch.bzl", "torch_library")

package(default_visibility = [
    "//comm:__subpackages__",
    "//eval:__subpackages__",
    "//tools:__subpackages__",
    "//trainer:__subpackages__",
])

torch_library(
    name = "c10d",
    srcs = [
        "c10d.cc",
        "gloo_group.cc",
        "gloo_group.h",
        "meeting.cc",
    ],
    hdrs = [
        "c10d.h",
        "meeting.h",
    ],
    visibility = ["//comm:__subpackages__"],
    deps = [
        "//base:progress",
        "//base:status",
        "//base/program",
        "//comm:communicator",
        "//comm/launch:launcher",
        "//kernels:accelerator",
        "//third_party/gloo",
    ],
)

cc_library(
    name = "shm_exchange",
    srcs = [
        "shm/combine.cc",
        "shm/exchange.cc",
        "shm/shared_file.cc",
    ],
    hdrs = [
        "shm/combine.h",
        "shm/exchange.h",
        "shm/shared_file.h",
    ],
    textual_hdrs = ["shm/combine.cc"],
    visibility = ["//comm:__subpackages__"],
    deps = [
        "//base:file",
        "//base:status",
        "//comm:operation",
        "//comm/launch:launcher",
        "//third_party:highway",
    ],
)

torch_library(
    name = "shm",
    srcs = ["shm/shm_communicator.cc"],
    hdrs = ["shm/shm_communicator.h"],
    visibility = ["//comm:__subpackages__"],
    deps = [
        ":shm_exchange",
        "//base:json",
        "//base:machine",
        "//base:progress",
        "//base:status",
        "//comm:communicator",
        "//comm/launch:launcher",
    ],
)

cc_test(
    name = "shm_exchange_test",
    size = "small",
    srcs = ["shm/exchange_test.cc"],
    tags = ["threads"],
    deps = [
        ":shm_exchange",
        "//base:random",
        "//base/testing",
        "//comm/launch:launcher",
        "//third_party:gtest",
        "//third_party:highway",
    ],
)
