load("//third_party:torch.bzl", "torch_library")

package(default_visibility = ["//models:__subpackages__"])

torch_library(
    name = "family",
    srcs = [
        "llama.cc",
        "llama_config.cc",
        "llama_config.h",
    ],
    deps = [
        "//base:json",
        "//base:portable_math",
        "//base:setting",
        "//data/tokenizers:tokenizer",
        "//models/nn:transformer",
        "//models/summarization",
        "//models/summarization:prompt",
    ],
    alwayslink = True,
)
