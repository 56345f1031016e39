load("//third_party:torch.bzl", "torch_library", "torch_test")

package(default_visibility = [
    "//api:__pkg__",
    "//eval:__subpackages__",
    "//models:__subpackages__",
    "//tools:__subpackages__",
    "//trainer:__subpackages__",
])

torch_library(
    name = "step_decoder",
    srcs = ["step_decoder.cc"],
    hdrs = ["step_decoder.h"],
    deps = ["//kernels"],
)

cc_library(
    name = "speech_search",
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
        ":speech_search",
        "//base:random",
        "//base/testing",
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
        ":step_decoder",
        "//base:random",
        "//kernels",
    ],
)

torch_test(
    name = "generation_test",
    srcs = ["generation_test.cc"],
    deps = [
        ":generation",
        "//models/objectives:policy_loss",
    ],
)
