load("//third_party:torch.bzl", "torch_library", "torch_test")

package(default_visibility = [
    "//api:__pkg__",
    "//eval:__subpackages__",
    "//models:__subpackages__",
    "//tools:__subpackages__",
    "//trainer:__subpackages__",
])

torch_library(
    name = "model_folder",
    srcs = [
        "model_folder.cc",
        "safetensors.cc",
    ],
    hdrs = [
        "model_folder.h",
        "safetensors.h",
    ],
    deps = [
        ":placeholder",
        "//base:file",
        "//base:json",
        "//base:progress",
        "//base:random",
        "//base:status",
        "//base/text",
        "//kernels:lazy_tensor",
    ],
)

torch_test(
    name = "model_folder_test",
    srcs = ["model_folder_test.cc"],
    deps = [
        ":model_folder",
        "//base/testing",
    ],
)

cc_library(
    name = "placeholder",
    hdrs = ["placeholder.h"],
    deps = [
        "//third_party:absl",
        "//third_party:torch",
    ],
)

cc_library(
    name = "checksum",
    srcs = ["checksum.cc"],
    hdrs = ["checksum.h"],
    deps = [
        "//base:file",
        "//base:status",
        "//third_party:crypto",
    ],
)

cc_library(
    name = "hub",
    srcs = [
        "download.cc",
        "hub.cc",
    ],
    hdrs = [
        "download.h",
        "hub.h",
    ],
    visibility = ["//models:__pkg__"],
    deps = [
        ":checksum",
        "//base:file",
        "//base:machine",
        "//base:status",
        "//base/text",
        "//third_party:curl",
    ],
)

torch_test(
    name = "hub_test",
    srcs = ["hub_test.cc"],
    deps = [
        ":hub",
        "//base/testing",
        "//models:registry",
    ],
)
