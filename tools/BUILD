load("//third_party:torch.bzl", "torch_binary")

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
        "//trainer:train_flags",
    ],
)

PYTHON = "@lockstep_peers//:prefix/bin/python"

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
            ":export_run",
            "//eval:evaluate",
            "//trainer:train",
            PYTHON,
        ] + glob(["twin/*.py"]),
        tags = ["manual"],
    )
    for name in [
        "compare",
        "parity",
    ]
]
