load("//tools:python_tool.bzl", "python_tool")

package(default_visibility = ["//tools:__subpackages__"])

sh_test(
    name = "speech_test",
    size = "medium",
    srcs = ["speech_test.sh"],
    data = [
        "//eval:evaluate",
        "//eval:predict",
        "//eval:score",
        "//models/asr:testdata",
        "//tools:average",
        "//tools:check_data",
        "//trainer:demo",
        "//trainer/tests:test_helpers",
    ],
)

sh_test(
    name = "mishaps_test",
    size = "medium",
    srcs = ["mishaps_test.sh"],
    data = [
        "//eval:evaluate",
        "//eval:predict",
        "//eval:score",
        "//models/asr:testdata",
        "//tools:check_data",
        "//trainer:demo",
        "//trainer:train",
        "//trainer/tests:test_helpers",
    ],
)

sh_test(
    name = "help_test",
    size = "medium",
    srcs = ["help_test.sh"],
    data = [
        "//eval:evaluate",
        "//eval:predict",
        "//eval:score",
        "//models/asr:testdata",
        "//models/summarization:testdata",
        "//tools:check_data",
        "//trainer:demo",
        "//trainer:testdata",
        "//trainer:train",
        "//trainer/tests:test_helpers",
    ],
)

[python_tool(
    name = name,
    data = ["//tools:python_data"] + (["@lockstep_mpi//:prefix/bin/mpirun"] if name == "launch_check" else []),
    lock = "peers",
) for name in [
    "formats_check",
    "launch_check",
    "views_check",
    "word_times_check",
]]

python_tool(
    name = "reward_check",
    data = [
        "//:manual",
        "//tools:python_data",
        "//trainer:demo",
    ],
    lock = "lint",
)

python_tool(
    name = "tutorials_check",
    testonly = True,
    data = [
        "//:manual",
        "//models/asr:testdata",
        "//models/summarization:testdata",
        "//tools:check_data",
        "//tools:compare_runs",
        "//tools:python_data",
        "//trainer:demo",
    ],
    lock = "lint",
)

python_tool(
    name = "shard_check",
    testonly = True,
    data = [
        "//tools:python_data",
        "//trainer/conformance:simulated_train",
    ],
    lock = "peers",
)
