package(default_visibility = ["//models/asr:__pkg__"])

cc_library(
    name = "search",
    srcs = [
        "attention_search.cc",
        "ctc_search.cc",
        "timed_words.cc",
    ],
    hdrs = [
        "attention_search.h",
        "ctc_search.h",
        "hypothesis.h",
        "timed_words.h",
    ],
    deps = [
        "//base:json",
        "//base/text",
        "//data/audio",
        "//data/tokenizers:text_rules",
        "//data/tokenizers:vocabulary",
    ],
)

cc_test(
    name = "search_test",
    size = "small",
    srcs = ["search_test.cc"],
    deps = [
        ":search",
        "//base:random",
        "//base/testing",
        "//third_party:gtest",
    ],
)
