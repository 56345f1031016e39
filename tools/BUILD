load("//third_party:torch.bzl", "torch_binary")

cc_binary(
    name = "average",
    srcs = ["average.cc"],
    deps = [
        "//base:program",
        "//base:status",
        "//third_party:gflags",
        "//trainer:checkpoint_folder",
        "//trainer:model_average",
    ],
)

torch_binary(
    name = "export_run",
    srcs = ["export_run.cc"],
    deps = [
        "//base:file",
        "//base:program",
        "//base:status",
        "//data:speech_corpus",
        "//models:families",
        "//models:model_folder",
        "//models/asr:conformer",
        "//models/asr:speech_dataset",
        "//models/summarization:t5_task",
        "//trainer:train_flags",
    ],
)

cc_binary(
    name = "export_text",
    srcs = ["export_text.cc"],
    deps = [
        "//base:json",
        "//base:program",
        "//base:status",
        "//base:text",
        "//eval:rouge",
    ],
)

PYTHON = "@lockstep_peers//:prefix/bin/python"

MPIRUN = "@lockstep_mpi//:prefix/bin/mpirun"

# `manual` keeps Python and the peers out of `bazel test //...`.
[
    sh_binary(
        name = name,
        srcs = ["run_with_peers.sh"],
        args = [
            "$(rootpath %s)" % PYTHON,
            "tools." + name,
        ],
        data = [
            name + ".py",
            "two_nodes.py",
            ":export_run",
            ":export_text",
            "//eval:evaluate",
            "//eval:predict",
            "//eval:score",
            "//trainer:train",
            PYTHON,
        ] + glob(["twin/*.py"]) + ([MPIRUN] if name == "launch_check" else []),
        tags = ["manual"],
    )
    for name in [
        "compare",
        "conformer_parity",
        "cost_model",
        "launch_check",
        "make_t5_fixtures",
        "make_update_fixture",
        "scale",
        "score_parity",
        "shard_memory",
        "t5_parity",
        "views_check",
    ]
]
