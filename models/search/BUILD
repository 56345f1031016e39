load("//third_party:torch.bzl", "torch_library", "torch_test")

package(default_visibility = [
    "//api:__pkg__",
    "//eval:__subpackages__",
    "//models:__subpackages__",
    "//tools:__subpackages__",
    "//trainer:__subpackages__",
])

cc_library(
    name = "speech_search",
    srcs = [
        "attention_search.cc",
        "ctc_search.cc",
        "segments.cc",
        "timed_words.cc",
    ],
    hdrs = [
        "attention_search.h",
        "ctc_search.h",
        "hypothesis.h",
        "segments.h",
        "timed_words.h",
    ],
    deps = [
        "//base:json",
        "//base:portable_math",
        "//base/text",
        "//base/text:line_breaks",
        "//data/audio",
        "//data/tokenizers:text_rules",
        "//data/tokenizers:tokenizer",
    ],
)

cc_test(
    name = "search_test",
    size = "small",
    srcs = ["search_test.cc"],
    deps = [
        ":speech_search",
        "//base:random",
        "//base/testing",
        "//data/tokenizers:vocabulary",
        "//third_party:gtest",
    ],
)

torch_library(
    name = "generation",
    srcs = [
        "generation.cc",
    ],
    hdrs = [
        "generation.h",
    ],
    deps = [
        "//base:portable_math",
        "//base:progress",
        "//base:random",
        "//kernels",
        "//models/nn:conditioned",
    ],
)

torch_test(
    name = "generation_test",
    srcs = ["generation_test.cc"],
    deps = [
        ":generation",
        "//models/objectives",
    ],
)
