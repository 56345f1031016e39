package(default_visibility = ["//data:__subpackages__"])

cc_library(
    name = "whisper_text",
    srcs = [
        "english_numbers.cc",
        "rewrite.cc",
        "whisper_text.cc",
    ],
    hdrs = [
        "english_numbers.h",
        "rewrite.h",
        "whisper_text.h",
    ],
    textual_hdrs = ["american_spellings.inc"],
    deps = [
        "//base/text",
        "//third_party:absl",
        "//third_party:glog",
        "//third_party:icu_regex",
    ],
)

cc_test(
    name = "whisper_text_test",
    size = "small",
    srcs = ["whisper_text_test.cc"],
    deps = [
        ":whisper_text",
        "//third_party:gtest",
    ],
)
