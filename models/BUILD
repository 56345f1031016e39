load("//third_party:torch.bzl", "torch_library")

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
    name = "task_options",
    hdrs = ["task_options.h"],
    deps = [
        "//base:setting",
        "//eval/metrics:rouge",
        "//models/lora:lora_options",
    ],
)

torch_library(
    name = "registry",
    srcs = ["registry.cc"],
    hdrs = ["registry.h"],
    deps = [
        ":task",
        ":task_options",
        "//base:file",
        "//base:status",
        "//base/text",
        "//models/io:hub",
        "//models/io:model_folder",
        "//models/lora",
    ],
)

# The model families that the binaries know.
cc_library(
    name = "families",
    deps = [
        "//models/asr/conformer:family",
        "//models/asr/wav2vec2:family",
        "//models/asr/whisper:family",
        "//models/summarization/bart:family",
        "//models/summarization/causal_lm:family",
        "//models/summarization/t5:family",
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

cc_library(
    name = "network",
    hdrs = ["network.h"],
    deps = [
        ":registry",
        "//models/io:model_folder",
        "//models/nn:layers",
    ],
)
