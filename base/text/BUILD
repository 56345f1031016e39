package(default_visibility = ["//:__subpackages__"])

cc_library(
    name = "text",
    srcs = [
        "lines.cc",
        "text.cc",
        "text_stream.cc",
        "text_stream.h",
    ],
    hdrs = [
        "lines.h",
        "problems.h",
        "text.h",
    ],
    deps = [
        "//base:progress",
        "//base:status",
        "//third_party:icu",
        "//third_party:utf8proc",
        "//third_party:zlib",
    ],
)

cc_test(
    name = "text_test",
    size = "small",
    srcs = ["text_test.cc"],
    deps = [
        ":text",
        "//base:json",
        "//base:status",
        "//base/testing",
        "//third_party:gtest",
    ],
)

cc_library(
    name = "words_and_signs",
    srcs = ["words_and_signs.cc"],
    hdrs = ["words_and_signs.h"],
    deps = [
        ":text",
        "//third_party:utf8proc",
    ],
)

cc_library(
    name = "line_breaks",
    srcs = ["line_breaks.cc"],
    hdrs = ["line_breaks.h"],
    deps = [
        "//third_party:glog",
        "//third_party:icu",
    ],
)
