load(":fuzzer.bzl", "fuzzer")

cc_library(
    name = "fuzzer",
    srcs = ["fuzzer.cc"],
    hdrs = ["fuzzer.h"],
    deps = ["//third_party:absl"],
    alwayslink = True,
)

fuzzer(
    name = "audio",
    deps = [
        "//data/audio",
        "//third_party:glog",
    ],
)

fuzzer(
    name = "checkpoints",
    deps = ["//trainer/checkpoint:checkpoint_folder"],
)

fuzzer(
    name = "configs",
    uses_torch = True,
    deps = [
        "//base/program",
        "//data/tokenizers:pretrained",
        "//models/asr:speech_settings",
        "//models/asr/conformer",
        "//models/asr/wav2vec2:files",
        "//models/io:model_folder",
        "//models/summarization",
        "//models/summarization/bart:config",
        "//models/summarization/t5:config",
    ],
)

fuzzer(
    name = "manifests",
    deps = [
        "//data/corpora:speech_corpus",
        "//third_party:glog",
    ],
)

fuzzer(
    name = "safetensors",
    uses_torch = True,
    deps = ["//models/io:model_folder"],
)

fuzzer(
    name = "tables",
    deps = [
        "//data/corpora:summary_corpus",
        "//eval/scoring:score_report",
    ],
)
