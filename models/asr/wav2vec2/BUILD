load("//third_party:torch.bzl", "torch_library")

package(default_visibility = [
    "//models:__subpackages__",
    "//tools:__subpackages__",
])

cc_library(
    name = "files",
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
        "//base:setting",
        "//base:status",
        "//base/text",
        "//data/tokenizers:tokenizer",
    ],
)

torch_library(
    name = "wav2vec2",
    srcs = ["wav2vec2.cc"],
    hdrs = ["wav2vec2.h"],
    deps = [
        ":files",
        "//base:progress",
        "//base:setting",
        "//kernels",
        "//models/nn:layers",
        "//models/nn:transformer",
    ],
)

torch_library(
    name = "family",
    srcs = ["family.cc"],
    deps = [
        ":files",
        ":wav2vec2",
        "//base:file",
        "//base:status",
        "//base/text",
        "//data/features:filter_bank",
        "//models/asr",
    ],
    alwayslink = True,
)
