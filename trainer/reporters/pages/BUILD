package(default_visibility = [
    "//tools:__subpackages__",
    "//trainer:__subpackages__",
])

cc_library(
    name = "pages",
    srcs = [
        "curves.cc",
        "html.cc",
        "output_history.cc",
        "report_page.cc",
        "word_differences.cc",
        "word_differences.h",
    ],
    hdrs = [
        "curves.h",
        "html.h",
        "output_history.h",
        "report_page.h",
    ],
    deps = [
        "//base:json",
        "//base/text",
        "//data/tokenizers:text_rules",
        "//eval/metrics",
        "//trainer/reporters:report_files",
    ],
)

cc_test(
    name = "report_page_test",
    size = "small",
    srcs = ["report_page_test.cc"],
    deps = [
        ":pages",
        "//third_party:gtest",
    ],
)
