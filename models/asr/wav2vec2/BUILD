load("//third_party:torch.bzl", "torch_library")

package(default_visibility = [
    "//models:__subpackages__",
    "//tools:__subpackages__",
])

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
        ":wav2vec2_files",
        "//base:file",
        "//base:progress",
        "//base:status",
        "//base/text",
        "//kernels",
        "//models:registry",
        "//models/asr:speech_task",
        "//models/io:model_folder",
        "//models/nn:layers",
    ],
    alwayslink = True,
)
