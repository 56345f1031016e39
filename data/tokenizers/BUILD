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
        "//data/normalizers:whisper_text",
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
        "//third_party:protobuf",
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
    srcs = [
        "added_tokens.cc",
        "byte_pairs.cc",
        "pretrained.cc",
        "unigram.cc",
        "word_splitter.cc",
    ],
    hdrs = [
        "added_tokens.h",
        "byte_pairs.h",
        "pretrained.h",
        "unigram.h",
        "word_splitter.h",
    ],
    deps = [
        ":text_rules",
        ":tokenizer",
        ":vocabulary",
        "//base:json",
        "//base:setting",
        "//base:status",
        "//base/text",
        "//third_party:glog",
        "//third_party:icu_regex",
        "//third_party:protobuf",
        "//third_party:sentencepiece",
    ],
)

cc_test(
    name = "pretrained_test",
    size = "small",
    srcs = ["pretrained_test.cc"],
    deps = [
        ":pretrained",
        "//base:json",
        "//base:random",
        "//base/testing",
        "//base/text",
        "//third_party:gtest",
    ],
)
