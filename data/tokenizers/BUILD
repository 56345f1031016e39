package(default_visibility = [
    "//data:__subpackages__",
    "//eval:__subpackages__",
    "//models:__subpackages__",
    "//tools:__subpackages__",
    "//trainer:__subpackages__",
])

cc_library(
    name = "text_rules",
    srcs = ["text_rules.cc"],
    hdrs = ["text_rules.h"],
    deps = [
        "//base:status",
        "//base/text",
        "//third_party:icu",
        "//third_party:utf8proc",
    ],
)

cc_library(
    name = "vocabulary",
    srcs = [
        "vocabulary.cc",
        "vocabulary_training.cc",
    ],
    hdrs = [
        "vocabulary.h",
        "vocabulary_training.h",
    ],
    deps = [
        "//base:file",
        "//base:json",
        "//base:status",
        "//base/text",
        "//third_party:sentencepiece",
    ],
)

cc_test(
    name = "vocabulary_test",
    size = "small",
    srcs = ["vocabulary_test.cc"],
    deps = [
        ":vocabulary",
        "//base/testing",
        "//third_party:gtest",
    ],
)
