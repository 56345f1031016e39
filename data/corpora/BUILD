package(default_visibility = [
    "//data:__subpackages__",
    "//eval:__subpackages__",
    "//models:__subpackages__",
    "//tools:__subpackages__",
    "//trainer:__subpackages__",
])

cc_library(
    name = "speech_corpus",
    srcs = [
        "speech_corpus.cc",
    ],
    hdrs = [
        "speech_corpus.h",
    ],
    deps = [
        "//base:file",
        "//base:progress",
        "//base:status",
        "//base/text",
        "//data/audio",
        "//data/batching:slice",
        "//data/corpora/speech_formats",
        "//data/records",
        "//data/tokenizers:text_rules",
    ],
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

cc_library(
    name = "recordings",
    srcs = ["recordings.cc"],
    hdrs = ["recordings.h"],
    deps = [
        ":speech_corpus",
        "//base:progress",
        "//base:status",
        "//base/text",
        "//data/corpora/speech_formats",
    ],
)
