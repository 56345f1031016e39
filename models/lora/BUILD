load("//third_party:torch.bzl", "torch_library", "torch_test")

package(default_visibility = [
    "//models:__subpackages__",
    "//trainer:__subpackages__",
])

cc_library(
    name = "lora_options",
    hdrs = ["lora_options.h"],
    deps = ["//base:setting"],
)

torch_library(
    name = "lora",
    srcs = [
        "adapted_task.cc",
        "adapter.cc",
        "attachment.cc",
        "attachment.h",
    ],
    hdrs = [
        "adapted_task.h",
        "adapter.h",
    ],
    deps = [
        ":lora_options",
        "//base:file",
        "//base:json",
        "//base:setting",
        "//base:status",
        "//base/text",
        "//kernels",
        "//kernels:lazy_tensor",
        "//models:task",
        "//models/io:checksum",
        "//models/io:model_folder",
        "//models/io:placeholder",
        "//models/nn:layers",
    ],
)

torch_test(
    name = "lora_test",
    srcs = ["lora_test.cc"],
    data = ["//models/summarization:testdata"],
    deps = [
        ":lora",
        "//base/testing",
        "//models:families",
        "//models:registry",
        "//models:testing",
    ],
)
