load("//third_party:torch.bzl", "torch_library", "torch_test")

package(default_visibility = [
    "//api:__pkg__",
    "//eval:__subpackages__",
    "//models:__subpackages__",
    "//tools:__subpackages__",
    "//trainer:__subpackages__",
])

torch_library(
    name = "layers",
    srcs = [
        "autocast.cc",
        "layers.cc",
        "precision.cc",
        "recompute.cc",
    ],
    hdrs = [
        "autocast.h",
        "layers.h",
        "precision.h",
        "recompute.h",
    ],
    deps = [
        "//base:random",
        "//base:status",
        "//base/text",
        "//kernels",
    ],
)

torch_test(
    name = "recompute_test",
    srcs = ["recompute_test.cc"],
    deps = [":layers"],
)
