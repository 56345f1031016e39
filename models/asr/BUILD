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
        "//models/nn:layers",
        "//models/search:step_decoder",
    ],
)

torch_library(
    name = "speech_task",
    srcs = [
        "speech_dataset.cc",
        "speech_task.cc",
    ],
    hdrs = [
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
        "//models:task",
        "//models:task_options",
        "//models/nn:layers",
        "//models/objectives:ctc",
        "//models/objectives:likelihood",
        "//models/search:speech_search",
    ],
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
    name = "speech_task_test",
    srcs = ["speech_task_test.cc"],
    data = [":testdata"],
    deps = [
        ":speech_task",
        "//base/testing",
        "//data/audio:test_audio",
        "//models:testing",
        "//models/asr/conformer:conformer_task",
        "//models/asr/wav2vec2:wav2vec2_task",
        "//models/io:model_folder",
    ],
)
