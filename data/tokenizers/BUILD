package(default_visibility = [
    "//api:__pkg__",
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
        "//base:setting",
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
        ":tokenizer",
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

cc_library(
    name = "tokenizer",
    srcs = ["tokenizer.cc"],
    hdrs = ["tokenizer.h"],
    deps = [
        "//base:file",
        "//base/text",
    ],
)

cc_library(
    name = "pretrained",
    srcs = ["unigram.cc"],
    hdrs = ["unigram.h"],
    deps = [
        ":tokenizer",
        ":vocabulary",
        "//base:file",
        "//base:json",
        "//base:status",
        "//base/text",
        "//third_party:protobuf",
        "//third_party:sentencepiece",
    ],
)
