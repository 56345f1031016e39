load("//third_party:torch.bzl", "torch_library", "torch_test")

package(default_visibility = [
    "//api:__pkg__",
    "//eval:__subpackages__",
    "//models:__subpackages__",
    "//tools:__subpackages__",
    "//trainer:__subpackages__",
])

torch_library(
    name = "layers",
    srcs = [
        "autocast.cc",
        "layers.cc",
        "precision.cc",
        "recompute.cc",
    ],
    hdrs = [
        "autocast.h",
        "layers.h",
        "precision.h",
        "recompute.h",
    ],
    deps = [
        "//base:random",
        "//base:setting",
        "//kernels",
        "//models/io:placeholder",
    ],
)

torch_test(
    name = "recompute_test",
    srcs = ["recompute_test.cc"],
    deps = [":layers"],
)

cc_library(
    name = "conditioned",
    hdrs = ["conditioned.h"],
    deps = [
        "//data/tokenizers:tokenizer",
        "//third_party:torch",
    ],
)

torch_library(
    name = "transformer",
    srcs = [
        "attention.cc",
        "decoder.cc",
        "places.cc",
        "prompted.cc",
        "transformer.cc",
    ],
    hdrs = [
        "attention.h",
        "decoder.h",
        "places.h",
        "transformer.h",
    ],
    deps = [
        ":conditioned",
        ":layers",
        "//base:json",
        "//base:portable_math",
        "//base:setting",
        "//kernels",
    ],
)

torch_test(
    name = "attention_test",
    srcs = ["attention_test.cc"],
    deps = [
        ":transformer",
        "//models/io:model_folder",
    ],
)
