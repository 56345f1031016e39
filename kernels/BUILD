load("//third_party:torch.bzl", "torch_library", "torch_test")

cc_library(
    name = "simd",
    srcs = ["simd.cc"],
    hdrs = ["simd.h"],
    textual_hdrs = ["simd.cc"],
    deps = ["//third_party:highway"],
)

torch_library(
    name = "kernels",
    srcs = [
        "adamw.cc",
        "depthwise_convolution.cc",
        "dropout.cc",
        "gradient_sum.cc",
    ],
    hdrs = [
        "adamw.h",
        "depthwise_convolution.h",
        "dropout.h",
        "gradient_sum.h",
        "path.h",
    ],
    visibility = [
        "//models:__subpackages__",
        "//trainer:__pkg__",
    ],
    deps = [
        ":simd",
        "//base:random",
    ],
)

cc_test(
    name = "simd_test",
    size = "small",
    srcs = ["simd_test.cc"],
    deps = [
        ":simd",
        "//base:random",
        "//third_party:gtest",
        "//third_party:highway",
    ],
)

torch_test(
    name = "paths_test",
    srcs = ["paths_test.cc"],
    deps = [":kernels"],
)
