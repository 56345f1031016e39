package(default_visibility = [
    "//data:__subpackages__",
    "//eval:__pkg__",
    "//models:__subpackages__",
    "//tools:__subpackages__",
    "//trainer:__pkg__",
])

cc_library(
    name = "speed_change",
    srcs = ["speed_change.cc"],
    hdrs = ["speed_change.h"],
    deps = ["//kernels:simd"],
)

cc_library(
    name = "audio",
    srcs = [
        "audio.cc",
        "audio_source.cc",
    ],
    hdrs = [
        "audio.h",
        "audio_source.h",
    ],
    deps = [
        ":speed_change",
        "//base:file",
        "//base:random",
        "//base:status",
        "//base:text",
        "//third_party:sndfile",
        "//third_party:soxr",
    ],
)

cc_library(
    name = "text_rules",
    srcs = ["text_rules.cc"],
    hdrs = ["text_rules.h"],
    deps = [
        "//base:status",
        "//base:text",
        "//third_party:utf8proc",
    ],
)

cc_library(
    name = "speech_corpus",
    srcs = [
        "header_cache.cc",
        "speech_corpus.cc",
    ],
    hdrs = [
        "header_cache.h",
        "speech_corpus.h",
    ],
    deps = [
        ":audio",
        ":records",
        ":text_rules",
        "//base:file",
        "//base:machine",
        "//base:progress",
        "//base:random",
        "//base:status",
        "//base:text",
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
        "//base:text",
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

cc_library(
    name = "test_audio",
    testonly = True,
    hdrs = ["test_audio.h"],
    deps = [
        "//base:random",
        "//third_party:glog",
        "//third_party:sndfile",
    ],
)

cc_test(
    name = "speech_corpus_test",
    size = "small",
    srcs = ["speech_corpus_test.cc"],
    deps = [
        ":speech_corpus",
        ":test_audio",
        "//base:testing",
        "//third_party:gtest",
    ],
)

cc_test(
    name = "speech_formats_test",
    size = "small",
    srcs = ["speech_formats_test.cc"],
    deps = [
        ":speech_corpus",
        ":test_audio",
        "//base:testing",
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
        ":speed_change",
        ":test_audio",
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
        "//base:testing",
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
        "//base:testing",
        "//third_party:gtest",
    ],
)

cc_library(
    name = "field_names",
    hdrs = ["field_names.h"],
)

cc_library(
    name = "slice",
    hdrs = ["slice.h"],
)

cc_library(
    name = "records",
    srcs = [
        "record_audit.cc",
        "records.cc",
        "table_reader.cc",
        "table_reader.h",
    ],
    hdrs = [
        "record_audit.h",
        "records.h",
    ],
    deps = [
        ":slice",
        "//base:json",
        "//base:status",
        "//base:text",
    ],
)

cc_library(
    name = "summary_corpus",
    srcs = ["summary_corpus.cc"],
    hdrs = ["summary_corpus.h"],
    deps = [
        ":field_names",
        ":records",
        "//base:file",
        "//base:json",
        "//base:status",
        "//base:text",
    ],
)

cc_test(
    name = "summary_corpus_test",
    size = "small",
    srcs = ["summary_corpus_test.cc"],
    deps = [
        ":summary_corpus",
        "//base:testing",
        "//third_party:gtest",
        "//third_party:zlib",
    ],
)
