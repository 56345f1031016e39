package(default_visibility = [
    "//eval:__subpackages__",
    "//tools:__subpackages__",
    "//trainer:__subpackages__",
])

cc_library(
    name = "score_report",
    srcs = [
        "alternatives.cc",
        "alternatives.h",
        "bootstrap.cc",
        "score_report.cc",
        "text_file.cc",
        "text_pairs.cc",
        "text_records.cc",
        "text_records.h",
        "word_errors.cc",
    ],
    hdrs = [
        "bootstrap.h",
        "score_report.h",
        "text_file.h",
        "text_pairs.h",
        "word_errors.h",
    ],
    deps = [
        "//base:file",
        "//base:json",
        "//base:random",
        "//base:setting",
        "//base:status",
        "//base/text",
        "//data/corpora/speech_formats",
        "//data/records",
        "//eval/metrics",
    ],
)

cc_test(
    name = "score_report_test",
    size = "small",
    srcs = ["score_report_test.cc"],
    data = ["//data/records:testdata"],
    deps = [
        ":score_report",
        "//base/testing",
        "//third_party:gtest",
    ],
)
