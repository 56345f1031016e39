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
    name = "speech_corpus",
    srcs = [
        "speech_corpus.cc",
    ],
    hdrs = [
        "speech_corpus.h",
    ],
    deps = [
        ":text_rules",
        "//base:file",
        "//base:machine",
        "//base:progress",
        "//base:random",
        "//base:status",
        "//base/text",
        "//data/audio",
        "//data/records",
        "//data/speech_formats",
    ],
)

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

cc_library(
    name = "batch_plan",
    srcs = ["batch_plan.cc"],
    hdrs = ["batch_plan.h"],
    deps = ["//base:random"],
)

cc_library(
    name = "worker_pool",
    srcs = ["worker_pool.cc"],
    hdrs = ["worker_pool.h"],
    deps = ["//third_party:absl"],
)

cc_test(
    name = "speech_corpus_test",
    size = "small",
    srcs = ["speech_corpus_test.cc"],
    deps = [
        ":speech_corpus",
        "//base/testing",
        "//data/audio:test_audio",
        "//third_party:gtest",
    ],
)

cc_test(
    name = "speech_formats_test",
    size = "small",
    srcs = ["speech_formats_test.cc"],
    deps = [
        ":speech_corpus",
        "//base/testing",
        "//data/audio:test_audio",
        "//third_party:archive",
        "//third_party:gtest",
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

cc_test(
    name = "batching_test",
    size = "small",
    srcs = ["batching_test.cc"],
    tags = ["threads"],
    deps = [
        ":batch_plan",
        ":worker_pool",
        "//base/testing",
        "//third_party:gtest",
    ],
)

cc_library(
    name = "slice",
    hdrs = ["slice.h"],
)

cc_library(
    name = "summary_corpus",
    srcs = ["summary_corpus.cc"],
    hdrs = ["summary_corpus.h"],
    deps = [
        "//base:file",
        "//base:json",
        "//base:status",
        "//base/text",
        "//data/records",
    ],
)

cc_test(
    name = "summary_corpus_test",
    size = "small",
    srcs = ["summary_corpus_test.cc"],
    deps = [
        ":summary_corpus",
        "//base/testing",
        "//third_party:gtest",
        "//third_party:zlib",
    ],
)

cc_test(
    name = "parquet_test",
    size = "small",
    srcs = ["parquet_test.cc"],
    data = ["//data/records:testdata"],
    deps = [
        ":speech_corpus",
        ":summary_corpus",
        "//base/testing",
        "//data/audio:test_audio",
        "//third_party:gtest",
    ],
)
