load("//third_party:torch.bzl", "torch_test")

package(default_visibility = [
    "//tools:__subpackages__",
    "//trainer:__subpackages__",
])

torch_test(
    name = "run_flags_test",
    srcs = ["run_flags_test.cc"],
    deps = [
        "//base/program",
        "//base/testing",
        "//models:families",
        "//trainer:run_flags",
    ],
)

filegroup(
    name = "test_helpers",
    srcs = ["test_helpers.sh"],
)

cc_library(
    name = "toy_task",
    testonly = True,
    hdrs = ["toy_task.h"],
    deps = [
        "//base:status",
        "//models:task",
        "//models/io:model_folder",
        "//models/nn:layers",
    ],
)

cc_library(
    name = "toy_run",
    testonly = True,
    hdrs = ["toy_run.h"],
    deps = [
        ":toy_task",
        "//base/testing",
        "//trainer:run",
    ],
)

torch_test(
    name = "ranks_test",
    size = "medium",
    srcs = ["ranks_test.cc"],
    tags = ["threads"],
    deps = [
        ":toy_task",
        "//base:machine",
        "//comm:on_ranks",
        "//eval:evaluator",
        "//eval:replicas",
        "//kernels:lazy_tensor",
        "//trainer/step",
        "//trainer/store",
    ],
)

torch_test(
    name = "sharding_test",
    srcs = ["sharding_test.cc"],
    tags = ["threads"],
    deps = [
        ":toy_task",
        "//base/program",
        "//base/testing",
        "//comm:on_ranks",
        "//kernels:heap",
        "//kernels:lazy_tensor",
        "//trainer/step",
    ],
)

torch_test(
    name = "update_test",
    srcs = ["update_test.cc"],
    data = ["//trainer:testdata"],
    deps = [
        ":toy_task",
        "//base/testing",
        "//eval:replicas",
        "//trainer/optim:updater",
        "//trainer/step",
        "//trainer/step:position",
        "//trainer/store",
        "//trainer/store:freeze",
    ],
)

torch_test(
    name = "resume_test",
    size = "large",
    srcs = ["resume_test.cc"],
    deps = [":toy_run"],
)

torch_test(
    name = "run_test",
    srcs = ["run_test.cc"],
    tags = ["threads"],
    deps = [
        ":toy_run",
        "//trainer/checkpoint:model_average",
        "//trainer/store",
    ],
)

TINY_RUN = [
    ":test_helpers",
    "//trainer:demo",
    "//trainer:train",
    "//trainer:testdata",
]

cc_test(
    name = "rank_faults_test",
    size = "medium",
    srcs = ["rank_faults_test.cc"],
    data = TINY_RUN,
    deps = [
        "//base:progress",
        "//base/testing",
        "//comm/launch:launcher",
        "//third_party:gtest",
    ],
)

sh_binary(
    name = "soak",
    srcs = ["soak.sh"],
    data = TINY_RUN,
)

sh_test(
    name = "soak_test",
    size = "medium",
    srcs = ["soak.sh"],
    args = ["10"],
    data = TINY_RUN,
)

sh_test(
    name = "formats_test",
    size = "small",
    srcs = ["formats_test.sh"],
    data = TINY_RUN + [
        "//eval:evaluate",
        "//trainer/conformance:summaries.jsonl",
    ],
)

[sh_test(
    name = name,
    size = "medium",
    srcs = ["same_bits_test.sh"],
    args = args,
    data = [
        ":test_helpers",
        "//eval:evaluate",
        "//trainer:demo",
        "//trainer:train",
    ],
) for name, args in [
    ("same_bits_test", []),
    (
        "same_bits_summaries_test",
        ["summaries"],
    ),
]]

sh_test(
    name = "same_bits_speech_test",
    size = "medium",
    srcs = ["same_bits_speech_test.sh"],
    data = TINY_RUN + ["//models/asr:testdata"],
)

sh_test(
    name = "summaries_test",
    size = "medium",
    srcs = ["summaries_test.sh"],
    data = [
        ":test_helpers",
        "//eval:evaluate",
        "//eval:predict",
        "//eval:score",
        "//trainer:train",
    ],
)

sh_test(
    name = "rewards_test",
    size = "medium",
    srcs = ["rewards_test.sh"],
    data = TINY_RUN + [
        "//eval:evaluate",
        "//tools:compare_runs",
    ],
)

sh_test(
    name = "longer_runs_test",
    size = "medium",
    srcs = ["longer_runs_test.sh"],
    data = TINY_RUN + [
        "//eval:evaluate",
        "//eval:score",
        "//tools:compare_runs",
    ],
)

sh_test(
    name = "vocabulary_test",
    size = "medium",
    srcs = ["vocabulary_test.sh"],
    data = TINY_RUN + [
        "//eval:predict",
        "//models/asr:testdata",
        "//models/summarization:testdata",
    ],
)

sh_test(
    name = "bart_test",
    size = "medium",
    srcs = ["bart_test.sh"],
    data = TINY_RUN + ["//models/summarization:testdata"],
)

sh_test(
    name = "whisper_test",
    srcs = ["whisper_test.sh"],
    args = ["$(rootpath //third_party:ffmpeg_program)"],
    data = [
        "test_helpers.sh",
        "//eval:evaluate",
        "//eval:predict",
        "//models/asr:testdata",
        "//third_party:ffmpeg_program",
        "//trainer:demo",
        "//trainer:train",
    ],
)
