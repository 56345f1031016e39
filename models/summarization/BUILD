load("//third_party:torch.bzl", "torch_library", "torch_test")

package(default_visibility = [
    "//api:__pkg__",
    "//models:__subpackages__",
    "//tools:__subpackages__",
])

cc_library(
    name = "prompt",
    srcs = [
        "chat_templates.cc",
        "prompt.cc",
    ],
    hdrs = [
        "chat_templates.h",
        "prompt.h",
    ],
    deps = [
        "//base:file",
        "//base:json",
        "//base:setting",
        "//base:status",
        "//base/text",
        "//data/tokenizers:tokenizer",
        "//models:task_options",
        "//models/io:checksum",
    ],
)

torch_library(
    name = "summarization",
    srcs = [
        "summary_dataset.cc",
        "summary_settings.cc",
        "summary_task.cc",
    ],
    hdrs = [
        "summarizer.h",
        "summary_dataset.h",
        "summary_settings.h",
    ],
    deps = [
        ":prompt",
        "//base:file",
        "//base:progress",
        "//base:status",
        "//base/text",
        "//data/corpora:summary_corpus",
        "//data/records",
        "//data/tokenizers:pretrained",
        "//data/tokenizers:vocabulary",
        "//models:network",
        "//models/io:model_folder",
        "//models/nn:conditioned",
        "//models/objectives",
    ],
)

filegroup(
    name = "testdata",
    testonly = True,
    srcs = glob(["testdata/**"]),
    visibility = [
        "//models/lora:__pkg__",
        "//tools:__subpackages__",
        "//trainer:__subpackages__",
    ],
)

torch_test(
    name = "summary_task_test",
    size = "medium",
    srcs = [
        "each_family_test.cc",
        "one_family_test.cc",
        "summarizer_fixture.h",
        "summary_task_test.cc",
    ],
    data = [":testdata"],
    deps = [
        ":summarization",
        "//base/testing",
        "//data/tokenizers:pretrained",
        "//eval/metrics",
        "//models:families",
        "//models:registry",
        "//models:testing",
        "//models/io:model_folder",
        "//models/nn:layers",
    ],
)
