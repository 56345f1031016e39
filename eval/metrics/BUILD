package(default_visibility = [
    "//api:__pkg__",
    "//eval:__subpackages__",
    "//models:__subpackages__",
    "//tools:__subpackages__",
    "//trainer:__subpackages__",
])

cc_library(
    name = "rouge",
    srcs = [
        "porter_stemmer.cc",
        "rouge.cc",
        "rouge_tokens.cc",
        "sentences.cc",
    ],
    hdrs = [
        "porter_stemmer.h",
        "rouge.h",
        "rouge_tokens.h",
        "sentences.h",
    ],
    deps = [
        "//base:setting",
        "//base/text",
        "//base/text:words_and_signs",
        "//third_party:absl",
        "//third_party:utf8proc",
    ],
)

cc_library(
    name = "metrics",
    srcs = [
        "edit_distance.cc",
        "metrics.cc",
    ],
    hdrs = [
        "custom_metric.h",
        "edit_distance.h",
        "metrics.h",
        "tally.h",
    ],
    deps = [
        ":rouge",
        "//base:json",
        "//base:status",
        "//base/text",
        "//data/tokenizers:text_rules",
        "//third_party:glog",
    ],
)

cc_test(
    name = "metrics_test",
    size = "small",
    srcs = ["metrics_test.cc"],
    deps = [
        ":metrics",
        "//base:random",
        "//base/text",
        "//third_party:gtest",
    ],
)

cc_test(
    name = "rouge_test",
    size = "small",
    srcs = ["rouge_test.cc"],
    deps = [
        ":metrics",
        ":rouge",
        "//base:random",
        "//base/testing",
        "//third_party:gtest",
    ],
)
