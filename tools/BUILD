load("//base/program:program.bzl", "program")
load("//third_party:torch.bzl", "torch_binary")
load(":python_tool.bzl", "python_tool")

exports_files(
    ["lockstep_conformer.py"],
    visibility = ["//tools/archive:__pkg__"],
)

program(
    name = "average",
    srcs = ["average.cc"],
    deps = [
        "//base:status",
        "//base/program",
        "//third_party:gflags",
        "//trainer/checkpoint:checkpoint_folder",
        "//trainer/checkpoint:model_average",
    ],
)

program(
    name = "check_data",
    srcs = [
        "check_data.cc",
        "corpus_survey.cc",
        "corpus_survey.h",
    ],
    deps = [
        "//base:json",
        "//base:random",
        "//base:status",
        "//base/program",
        "//base/text",
        "//data/corpora:speech_corpus",
        "//eval:corpus_flags",
        "//third_party:gflags",
    ],
)

sh_test(
    name = "speech_test",
    size = "medium",
    srcs = ["speech_test.sh"],
    data = [
        ":average",
        ":check_data",
        "//eval:evaluate",
        "//eval:predict",
        "//eval:score",
        "//models/asr:testdata",
        "//trainer:demo",
        "//trainer/tests:test_helpers",
    ],
)

sh_test(
    name = "mishaps_test",
    size = "medium",
    srcs = ["mishaps_test.sh"],
    data = [
        ":check_data",
        "//eval:evaluate",
        "//eval:predict",
        "//eval:score",
        "//models/asr:testdata",
        "//trainer:demo",
        "//trainer:train",
        "//trainer/tests:test_helpers",
    ],
)

torch_binary(
    name = "export_run",
    srcs = ["export_run.cc"],
    deps = [
        "//base:file",
        "//base:status",
        "//base/program",
        "//comm:communicator",
        "//data/corpora:speech_corpus",
        "//eval:replicas",
        "//models:families",
        "//models/asr:speech_task",
        "//models/io:model_folder",
        "//models/summarization:t5_task",
        "//trainer:run_flags",
    ],
)

cc_binary(
    name = "export_text",
    srcs = ["export_text.cc"],
    deps = [
        "//base:json",
        "//base:status",
        "//base/program",
        "//base/text",
        "//eval/metrics:rouge",
    ],
)

MPIRUN = "@lockstep_mpi//:prefix/bin/mpirun"

[
    python_tool(
        name = name,
        data = [
            "binaries.py",
            "lockstep_conformer.py",
            "two_nodes.py",
            ":export_run",
            ":export_text",
            "//eval:evaluate",
            "//eval:predict",
            "//eval:score",
            "//kernels:benchmark",
            "//trainer:train",
        ] + glob(["twin/*.py"]) + ([MPIRUN] if name == "launch_check" else []),
        lock = "peers",
    )
    for name in [
        "compare",
        "conformer_parity",
        "cost_model",
        "formats_check",
        "launch_check",
        "make_t5_fixtures",
        "make_update_fixture",
        "make_wav2vec2_fixtures",
        "scale",
        "score_parity",
        "shard_memory",
        "t5_parity",
        "views_check",
        "wav2vec2_parity",
    ]
]

PROGRAMS = [
    ":average",
    ":check_data",
    "//eval:evaluate",
    "//eval:predict",
    "//eval:score",
    "//trainer:train",
]

sh_binary(
    name = "flags_page",
    srcs = ["flags_page.sh"],
    data = PROGRAMS,
)

sh_test(
    name = "flags_page_test",
    size = "small",
    srcs = ["flags_page.sh"],
    data = PROGRAMS + ["//:manual"],
)

python_tool(
    name = "compile_commands",
    lock = "lint",
)

python_tool(
    name = "update_locks",
    lock = "lint",
)

DIST_INPUTS = [
    "//third_party:prefix_marker",
    "@lockstep_toolchain//:prefix/bin/llvm-readelf",
    "@lockstep_ffmpeg//:prefix/.complete",
    "@lockstep_arrow//:prefix/.complete",
]

python_tool(
    name = "dist",
    args = ["$(rootpath %s)" % label for label in DIST_INPUTS],
    data = DIST_INPUTS + ["//tools/archive:contents"],
    lock = "lint",
    module = "archive.pack",
)

sh_binary(
    name = "gpu_kit",
    srcs = ["//tools/kit:build.sh"],
)

KIT_INPUTS = [
    "//third_party:cpu_prefix_marker",
    "@lockstep_toolchain//:prefix/bin/llvm-readelf",
]

# gpu_kit builds it against the PyTorch that the kit is for.
python_tool(
    name = "pack_gpu_kit",
    testonly = True,
    args = ["$(rootpath %s)" % label for label in KIT_INPUTS],
    data = KIT_INPUTS + [
        "binaries.py",
        "twin/ddp.py",
        "twin/workload.py",
        "//tools/kit:contents",
    ],
    lock = "lint",
    module = "kit.pack",
)

sh_binary(
    name = "run_sanitized",
    srcs = ["run_sanitized.sh"],
    data = [
        "//third_party/libtorch:tsan.supp",
        "@lockstep_toolchain//:prefix/bin/llvm-symbolizer",
    ],
)
