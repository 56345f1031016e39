load("//third_party:torch.bzl", "torch_library")

package(default_visibility = [
    "//models:__subpackages__",
    "//tools:__subpackages__",
])

cc_library(
    name = "special_tokens",
    srcs = [
        "special_tokens.cc",
        "timestamps.cc",
    ],
    hdrs = [
        "special_tokens.h",
        "timestamps.h",
    ],
    deps = [
        "//base:status",
        "//base/text",
        "//data/tokenizers:tokenizer",
        "//third_party:icu",
    ],
)

cc_library(
    name = "join_clips",
    srcs = ["join_clips.cc"],
    hdrs = ["join_clips.h"],
    deps = ["//base:random"],
)

cc_library(
    name = "loops",
    srcs = ["loops.cc"],
    hdrs = ["loops.h"],
    deps = [
        "//base/text",
        "//third_party:glog",
        "//third_party:zlib",
    ],
)

cc_library(
    name = "settings",
    srcs = ["whisper_settings.cc"],
    hdrs = ["whisper_settings.h"],
    deps = [
        ":special_tokens",
        "//base/text",
        "//data/features:augmentation",
        "//data/tokenizers:pretrained",
        "//models/asr:speech_settings",
    ],
)

torch_library(
    name = "whisper",
    srcs = [
        "log_mel.cc",
        "whisper.cc",
    ],
    hdrs = [
        "log_mel.h",
        "whisper.h",
    ],
    deps = [
        ":settings",
        "//base:portable_math",
        "//data/features:filter_bank",
        "//kernels",
        "//kernels:simd",
        "//models:network",
        "//models/nn:layers",
        "//models/nn:transformer",
    ],
)

torch_library(
    name = "dataset",
    srcs = ["whisper_dataset.cc"],
    hdrs = ["whisper_dataset.h"],
    deps = [
        ":join_clips",
        ":settings",
        ":whisper",
        "//models/asr",
        "//models/objectives",
    ],
)

torch_library(
    name = "transcriber",
    srcs = [
        "transcriber.cc",
        "window_search.cc",
        "word_times.cc",
    ],
    hdrs = [
        "transcriber.h",
        "window_search.h",
        "word_times.h",
    ],
    deps = [
        ":dataset",
        ":loops",
        ":settings",
        ":special_tokens",
        ":whisper",
        "//kernels",
        "//models/nn:conditioned",
        "//models/nn:transformer",
        "//models/objectives",
        "//models/search:generation",
        "//models/search:speech_search",
    ],
)

torch_library(
    name = "family",
    srcs = ["whisper_task.cc"],
    deps = [
        ":transcriber",
        "//data/corpora:recordings",
        "//models/asr",
        "//models/objectives",
        "//models/search:speech_search",
    ],
    alwayslink = True,
)

cc_test(
    name = "windows_test",
    size = "small",
    srcs = ["windows_test.cc"],
    deps = [
        ":join_clips",
        ":loops",
        ":special_tokens",
        "//base/testing",
        "//third_party:gtest",
    ],
)
