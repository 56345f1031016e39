load("//third_party:torch.bzl", "torch_library", "torch_test")

package(default_visibility = ["//tools:__subpackages__"])

torch_library(
    name = "conformer",
    srcs = ["conformer.cc"],
    hdrs = ["conformer.h"],
    deps = [
        "//base:json",
        "//base:status",
        "//kernels",
        "//models:layers",
    ],
)

torch_library(
    name = "ctc",
    srcs = ["ctc.cc"],
    hdrs = ["ctc.h"],
    deps = [
        "//data:vocabulary",
        "//kernels",
        "//models:task",
    ],
)

torch_library(
    name = "speech_dataset",
    srcs = ["speech_dataset.cc"],
    hdrs = ["speech_dataset.h"],
    deps = [
        ":ctc",
        "//base:status",
        "//base:text",
        "//data:normalization",
        "//data:speech_corpus",
        "//data:vocabulary",
        "//models:registry",
        "//models:task",
    ],
)

torch_library(
    name = "conformer_task",
    srcs = ["conformer_task.cc"],
    visibility = ["//models:__pkg__"],
    deps = [
        ":conformer",
        ":ctc",
        ":speech_dataset",
        "//base:file",
        "//base:status",
        "//kernels",
        "//models:model_folder",
        "//models:registry",
    ],
    alwayslink = True,
)

torch_test(
    name = "conformer_test",
    srcs = ["conformer_test.cc"],
    deps = [
        ":conformer",
        ":ctc",
        "//models:model_folder",
    ],
)

torch_test(
    name = "conformer_task_test",
    srcs = ["conformer_task_test.cc"],
    deps = [
        ":conformer_task",
        "//base:testing",
        "//data:test_audio",
        "//models:registry",
        "//models:testing",
    ],
)
