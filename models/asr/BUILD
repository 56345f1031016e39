load("//third_party:torch.bzl", "torch_library", "torch_test")

package(default_visibility = [
    "//models:__subpackages__",
    "//tools:__subpackages__",
])

cc_library(
    name = "speech_settings",
    srcs = ["speech_settings.cc"],
    hdrs = ["speech_settings.h"],
    deps = [
        "//base:json",
        "//base/text",
        "//data/tokenizers:text_rules",
    ],
)

torch_library(
    name = "attention_decoder",
    srcs = ["attention_decoder.cc"],
    hdrs = ["attention_decoder.h"],
    deps = [
        "//kernels",
        "//models:layers",
    ],
)

torch_library(
    name = "speech_task",
    srcs = [
        "ctc.cc",
        "speech_dataset.cc",
        "speech_task.cc",
    ],
    hdrs = [
        "ctc.h",
        "speech_dataset.h",
        "speech_task.h",
    ],
    deps = [
        ":attention_decoder",
        ":speech_settings",
        "//base:progress",
        "//base:status",
        "//base/text",
        "//data/corpora:speech_corpus",
        "//data/tokenizers:vocabulary",
        "//kernels",
        "//models:layers",
        "//models:task",
        "//models:task_options",
        "//models/asr/search",
    ],
)

torch_library(
    name = "conformer",
    srcs = ["conformer.cc"],
    hdrs = ["conformer.h"],
    deps = [
        ":attention_decoder",
        "//base:json",
        "//base:status",
        "//kernels",
        "//models:layers",
    ],
)

torch_library(
    name = "conformer_task",
    srcs = ["conformer_task.cc"],
    visibility = ["//models:__subpackages__"],
    deps = [
        ":conformer",
        ":speech_task",
        "//base:status",
        "//data/features:normalization",
        "//kernels",
        "//models:model_folder",
        "//models:registry",
    ],
    alwayslink = True,
)

cc_library(
    name = "wav2vec2_files",
    srcs = [
        "wav2vec2_config.cc",
        "wav2vec2_vocabulary.cc",
    ],
    hdrs = [
        "wav2vec2_config.h",
        "wav2vec2_vocabulary.h",
    ],
    deps = [
        "//base:file",
        "//base:json",
        "//base:status",
        "//base/text",
        "//data/tokenizers:vocabulary",
    ],
)

torch_library(
    name = "wav2vec2_task",
    srcs = [
        "wav2vec2.cc",
        "wav2vec2.h",
        "wav2vec2_task.cc",
    ],
    visibility = ["//models:__subpackages__"],
    deps = [
        ":speech_task",
        ":wav2vec2_files",
        "//base:file",
        "//base:progress",
        "//base:status",
        "//base/text",
        "//kernels",
        "//models:layers",
        "//models:model_folder",
        "//models:registry",
    ],
    alwayslink = True,
)

filegroup(
    name = "testdata",
    testonly = True,
    srcs = glob(["testdata/**"]),
    visibility = [
        "//tools:__subpackages__",
        "//trainer:__subpackages__",
    ],
)

torch_test(
    name = "conformer_test",
    srcs = ["conformer_test.cc"],
    deps = [
        ":conformer",
        ":speech_task",
        "//models:model_folder",
    ],
)

torch_test(
    name = "speech_task_test",
    srcs = ["speech_task_test.cc"],
    data = [":testdata"],
    deps = [
        ":conformer_task",
        ":speech_task",
        ":wav2vec2_task",
        "//base/testing",
        "//data/audio:test_audio",
        "//models:model_folder",
        "//models:testing",
    ],
)
