load("//base/program:program.bzl", "program")
load(":python_tool.bzl", "python_tool")

package(default_visibility = ["//tools:__subpackages__"])

exports_files(
    [
        "lockstep_conformer.py",
        "run_python.sh",
    ],
    visibility = ["//tools:__subpackages__"],
)

program(
    name = "average",
    srcs = ["average.cc"],
    deps = [
        "//base:status",
        "//base/program",
        "//models:families",
        "//third_party:gflags",
        "//trainer/checkpoint:checkpoint_folder",
        "//trainer/checkpoint:model_average",
    ],
)

program(
    name = "check_data",
    srcs = [
        "check_data.cc",
        "speech_survey.cc",
        "speech_survey.h",
        "summary_survey.cc",
        "summary_survey.h",
    ],
    deps = [
        "//base:json",
        "//base:machine",
        "//base:random",
        "//base:status",
        "//base/program",
        "//base/text",
        "//data/corpora:speech_corpus",
        "//data/corpora:summary_corpus",
        "//third_party:gflags",
    ],
)

program(
    name = "compare_runs",
    srcs = glob(["comparison/*"]),
    deps = [
        "//base:file",
        "//base:json",
        "//base:random",
        "//base:status",
        "//base/program",
        "//base/text",
        "//eval/scoring:score_report",
        "//third_party:gflags",
        "//trainer/reporters:report_files",
        "//trainer/reporters/pages",
    ],
)

# What the Python tools run and import.
filegroup(
    name = "python_data",
    srcs = [
        "binaries.py",
        "lockstep_conformer.py",
        "pypi.py",
        "two_nodes.py",
        "//eval:evaluate",
        "//eval:predict",
        "//eval:score",
        "//kernels:benchmark",
        "//tools/parity:export_run",
        "//tools/parity:export_text",
        "//tools/parity:export_tokens",
        "//trainer:train",
    ] + glob(["twin/*.py"]),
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
    "@lockstep_toolchain//:prefix/bin/llvm-strip",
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
