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
        ":task",
        ":task_options",
        "//base:file",
        "//base:json",
        "//base:status",
        "//base/text",
        "//models/io:hub",
        "//models/io:model_folder",
    ],
)

# The model families that the binaries know.
cc_library(
    name = "families",
    deps = [
        "//models/asr/conformer:conformer_task",
        "//models/asr/wav2vec2:wav2vec2_task",
        "//models/summarization:t5_task",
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
