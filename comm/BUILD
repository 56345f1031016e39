load("//third_party:torch.bzl", "torch_library", "torch_test")

package(default_visibility = [
    "//eval:__pkg__",
    "//tools:__subpackages__",
    "//trainer:__pkg__",
])

cc_library(
    name = "deal",
    srcs = ["deal.cc"],
    hdrs = ["deal.h"],
)

cc_library(
    name = "launcher",
    srcs = [
        "launcher.cc",
        "machine.cc",
        "rendezvous.cc",
        "watchdog.cc",
    ],
    hdrs = [
        "launcher.h",
        "machine.h",
        "rendezvous.h",
        "watchdog.h",
    ],
    deps = [
        "//base:file",
        "//base:program",
        "//base:progress",
        "//base:status",
        "//base:text",
    ],
)

torch_library(
    name = "communicator",
    srcs = [
        "map_in_order.cc",
        "solo.cc",
    ],
    hdrs = [
        "check_same.h",
        "communicator.h",
        "map_in_order.h",
    ],
    deps = [
        ":deal",
        "//base:json",
        "//base:progress",
        "//base:status",
    ],
)

torch_library(
    name = "c10d",
    srcs = [
        "c10d.cc",
    ] + select({
        "//third_party:cuda": ["cuda_parts.cc"],
        "//conditions:default": ["cuda_parts_absent.cc"],
    }),
    hdrs = [
        "c10d.h",
        "cuda_parts.h",
    ],
    visibility = ["//visibility:private"],
    deps = [
        ":communicator",
        ":launcher",
        "//base:program",
        "//base:progress",
        "//base:status",
        "//third_party/gloo",
    ],
)

torch_library(
    name = "job",
    srcs = [
        "heap.cc",
        "heap.h",
        "job.cc",
    ],
    hdrs = ["job.h"],
    deps = [
        ":c10d",
        ":communicator",
        ":launcher",
        "//base:program",
        "//base:status",
        "//base:text",
    ],
)

cc_library(
    name = "on_ranks",
    testonly = True,
    hdrs = ["on_ranks.h"],
    deps = [
        ":job",
        "//base:json",
        "//base:testing",
    ],
)

torch_test(
    name = "job_test",
    size = "medium",
    srcs = ["job_test.cc"],
    deps = [
        ":communicator",
        ":deal",
        ":job",
        ":launcher",
        ":on_ranks",
    ],
)
