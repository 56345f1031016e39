package(default_visibility = [
    "//api:__pkg__",
    "//eval:__pkg__",
    "//models:__subpackages__",
    "//tools:__subpackages__",
    "//trainer:__subpackages__",
])

cc_library(
    name = "rewards",
    srcs = [
        "reward.cc",
        "reward_program.cc",
        "reward_program.h",
        "text_measures.cc",
    ],
    hdrs = [
        "custom_reward.h",
        "reward.h",
        "text_measures.h",
    ],
    deps = [
        "//base:json",
        "//base:progress",
        "//base:shell",
        "//base:status",
        "//base/text",
        "//base/text:words_and_signs",
        "//data/tokenizers:text_rules",
        "//eval/metrics",
        "//third_party:glog",
    ],
)

cc_test(
    name = "reward_test",
    size = "small",
    srcs = ["reward_test.cc"],
    deps = [
        ":rewards",
        "//base:file",
        "//base/testing",
        "//third_party:gtest",
    ],
)
