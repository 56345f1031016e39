load("//third_party:torch.bzl", "torch_library", "torch_test")

package(default_visibility = [
    "//models:__subpackages__",
    "//tools:__subpackages__",
])

cc_library(
    name = "t5_config",
    srcs = ["t5/t5_config.cc"],
    hdrs = ["t5/t5_config.h"],
    deps = [
        "//base:json",
        "//base:status",
        "//base/text",
    ],
)

torch_library(
    name = "t5",
    srcs = ["t5/t5.cc"],
    hdrs = ["t5/t5.h"],
    deps = [
        ":t5_config",
        "//kernels",
        "//models/nn:layers",
        "//models/search:generation",
    ],
)

cc_library(
    name = "t5_tokenizer",
    srcs = ["t5/t5_tokenizer.cc"],
    hdrs = ["t5/t5_tokenizer.h"],
    deps = [
        "//base:file",
        "//base:json",
        "//base:status",
        "//base/text",
        "//data/tokenizers:vocabulary",
        "//third_party:protobuf",
        "//third_party:sentencepiece",
    ],
)

torch_library(
    name = "settings",
    srcs = ["settings.cc"],
    hdrs = ["settings.h"],
    deps = [
        "//base:file",
        "//base:status",
        "//models:task_options",
        "//models/io:model_folder",
        "//models/search:generation",
    ],
)

torch_library(
    name = "t5_task",
    srcs = [
        "self_critical.cc",
        "summary_dataset.cc",
        "t5/t5_task.cc",
    ],
    hdrs = [
        "self_critical.h",
        "summary_dataset.h",
    ],
    visibility = [
        "//models:__subpackages__",
        "//tools:__subpackages__",
    ],
    deps = [
        ":settings",
        ":t5",
        ":t5_tokenizer",
        "//base:progress",
        "//base:status",
        "//base/text",
        "//data/corpora:summary_corpus",
        "//data/tokenizers:vocabulary",
        "//models:registry",
        "//models/io:model_folder",
        "//models/objectives:policy_loss",
        "//models/search:generation",
    ],
    alwayslink = True,
)

torch_test(
    name = "t5_task_test",
    srcs = ["t5_task_test.cc"],
    data = glob(["testdata/**"]),
    deps = [
        ":t5_task",
        "//base/testing",
        "//models:testing",
    ],
)
