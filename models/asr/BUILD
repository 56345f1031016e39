load("//third_party:torch.bzl", "torch_library", "torch_test")

package(default_visibility = [
    "//api:__pkg__",
    "//models:__subpackages__",
    "//tools:__subpackages__",
])

cc_library(
    name = "speech_settings",
    srcs = ["speech_settings.cc"],
    hdrs = ["speech_settings.h"],
    deps = [
        "//base:machine",
        "//base/text",
        "//data/corpora:speech_corpus",
        "//data/tokenizers:vocabulary",
        "//models:task_options",
    ],
)

torch_library(
    name = "asr",
    srcs = [
        "speech_dataset.cc",
        "speech_policy.cc",
        "speech_policy.h",
        "speech_task.cc",
        "transcribe.cc",
    ],
    hdrs = [
        "corpus_dataset.h",
        "recognizer.h",
        "speech_dataset.h",
        "transcribe.h",
    ],
    deps = [
        ":speech_settings",
        "//base:progress",
        "//base:status",
        "//base/text",
        "//data/audio",
        "//data/corpora:recordings",
        "//data/corpora:speech_corpus",
        "//data/features:augmentation",
        "//data/features:filter_bank",
        "//data/tokenizers:vocabulary",
        "//kernels",
        "//models:network",
        "//models:task",
        "//models/nn:conditioned",
        "//models/objectives",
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
        ":asr",
        "//base:status",
        "//base/testing",
        "//data/audio:test_audio",
        "//models:families",
        "//models:registry",
        "//models:testing",
        "//models/io:model_folder",
        "//models/nn:layers",
    ],
)
