load("//third_party:torch.bzl", "torch_test")

package(default_visibility = [
    "//comm:__subpackages__",
    "//eval:__subpackages__",
    "//tools:__subpackages__",
    "//trainer:__subpackages__",
])

cc_library(
    name = "launcher",
    srcs = [
        "launcher.cc",
        "rendezvous.cc",
        "sockets.cc",
        "watchdog.cc",
    ],
    hdrs = [
        "launcher.h",
        "rendezvous.h",
        "sockets.h",
        "watchdog.h",
    ],
    deps = [
        "//base:file",
        "//base:progress",
        "//base:random",
        "//base:status",
        "//base/program",
        "//base/text",
    ],
)

torch_test(
    name = "launching_test",
    size = "medium",
    srcs = ["launching_test.cc"],
    tags = ["threads"],
    deps = [
        ":launcher",
        "//base/program",
        "//base/testing",
        "//comm:job",
        "//comm/backends:c10d",
    ],
)
