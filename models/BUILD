load("//third_party:torch.bzl", "torch_library", "torch_test")

package(default_visibility = [
    "//api:__pkg__",
    "//eval:__subpackages__",
    "//models:__subpackages__",
    "//tools:__subpackages__",
    "//trainer:__subpackages__",
])

cc_library(
    name = "task",
    hdrs = ["task.h"],
    deps = [
        "//base:json",
        "//base:random",
        "//base:status",
        "//data/batching:slice",
        "//data/tokenizers:text_rules",
        "//third_party:torch",
    ],
)

cc_library(
    name = "flag_topics",
    hdrs = ["flag_topics.h"],
)

cc_library(
    name = "task_options",
    hdrs = ["task_options.h"],
    deps = [
        ":flag_topics",
        "//base:json",
        "//data/corpora:speech_corpus",
        "//data/corpora:summary_corpus",
        "//data/features:augmentation",
        "//data/tokenizers:vocabulary",
    ],
)

torch_library(
    name = "registry",
    srcs = ["registry.cc"],
    hdrs = ["registry.h"],
    deps = [
        ":hub",
        ":model_folder",
        ":task",
        ":task_options",
        "//base:file",
        "//base:json",
        "//base:status",
        "//base/text",
    ],
)

torch_library(
    name = "model_folder",
    srcs = [
        "model_folder.cc",
        "safetensors.cc",
    ],
    hdrs = [
        "model_folder.h",
        "safetensors.h",
    ],
    deps = [
        "//base:file",
        "//base:json",
        "//base:progress",
        "//base:status",
        "//base/text",
    ],
)

torch_library(
    name = "layers",
    srcs = [
        "autocast.cc",
        "layers.cc",
        "likelihood.cc",
        "precision.cc",
        "recompute.cc",
        "step_decoder.cc",
    ],
    hdrs = [
        "autocast.h",
        "layers.h",
        "likelihood.h",
        "precision.h",
        "recompute.h",
        "step_decoder.h",
    ],
    deps = [
        ":task",
        "//base:random",
        "//base/text",
        "//kernels",
    ],
)

# The model families that the binaries know.
cc_library(
    name = "families",
    deps = [
        "//models/asr:conformer_task",
        "//models/asr:wav2vec2_task",
        "//models/summarization:t5_task",
    ],
)

torch_test(
    name = "model_folder_test",
    srcs = ["model_folder_test.cc"],
    deps = [
        ":model_folder",
        "//base/testing",
    ],
)

cc_library(
    name = "hub",
    srcs = [
        "download.cc",
        "hub.cc",
    ],
    hdrs = [
        "download.h",
        "hub.h",
    ],
    visibility = ["//visibility:private"],
    deps = [
        "//base:file",
        "//base:machine",
        "//base:status",
        "//base/text",
        "//third_party:crypto",
        "//third_party:curl",
    ],
)

cc_library(
    name = "testing",
    testonly = True,
    hdrs = ["map_here.h"],
    deps = [
        ":task",
        "//base/testing",
    ],
)

torch_test(
    name = "hub_test",
    srcs = ["hub_test.cc"],
    deps = [
        ":hub",
        ":registry",
        "//base/testing",
    ],
)

torch_test(
    name = "recompute_test",
    srcs = ["recompute_test.cc"],
    deps = [":layers"],
)
