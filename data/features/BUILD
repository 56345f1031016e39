package(default_visibility = [
    "//data:__subpackages__",
    "//eval:__subpackages__",
    "//models:__subpackages__",
    "//tools:__subpackages__",
    "//trainer:__subpackages__",
])

cc_library(
    name = "filter_bank",
    srcs = [
        "filter_bank.cc",
        "filter_bank_tables.cc",
        "filter_bank_tables.h",
    ],
    hdrs = ["filter_bank.h"],
    textual_hdrs = ["filter_bank.cc"],
    deps = [
        "//base:portable_math",
        "//kernels:simd",
        "//third_party:absl",
        "//third_party:highway",
    ],
)

cc_library(
    name = "normalization",
    srcs = ["normalization.cc"],
    hdrs = ["normalization.h"],
    deps = [":filter_bank"],
)

cc_library(
    name = "augmentation",
    srcs = ["augmentation.cc"],
    hdrs = ["augmentation.h"],
    deps = [
        ":filter_bank",
        "//base:random",
        "//base:setting",
    ],
)

cc_test(
    name = "features_test",
    size = "small",
    srcs = ["features_test.cc"],
    deps = [
        ":augmentation",
        ":filter_bank",
        ":normalization",
        "//data/audio:speed_change",
        "//data/audio:test_audio",
        "//third_party:gtest",
        "//third_party:highway",
    ],
)
