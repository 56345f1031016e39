load("//third_party:torch.bzl", "torch_binary")
load("//tools:python_tool.bzl", "python_tool")

package(default_visibility = ["//tools:__subpackages__"])

torch_binary(
    name = "export_run",
    srcs = ["export_run.cc"],
    deps = [
        "//base:file",
        "//base:status",
        "//base/program",
        "//data/corpora:speech_corpus",
        "//data/features:filter_bank",
        "//eval:replicas",
        "//models:families",
        "//models/asr",
        "//models/asr/whisper",
        "//models/asr/whisper:dataset",
        "//models/io:model_folder",
        "//models/summarization",
        "//trainer:run_flags",
        "//trainer/store",
    ],
)

torch_binary(
    name = "export_reward",
    srcs = ["export_reward.cc"],
    deps = [
        "//base/program",
        "//base/text",
        "//models/objectives:toy_policies",
    ],
)

python_tool(
    name = "reward_parity",
    data = [
        ":export_reward",
        "//tools:python_data",
    ],
    lock = "peers",
)

cc_binary(
    name = "export_text",
    srcs = ["export_text.cc"],
    deps = [
        "//base:json",
        "//base:status",
        "//base/program",
        "//base/text",
        "//data/tokenizers:text_rules",
        "//eval/metrics:rouge",
    ],
)

[python_tool(
    name = name,
    data = [
        "first_step.py",
        "//tools:python_data",
    ],
    lock = "peers",
) for name in [
    "chat_parity",
    "conformer_parity",
    "lora_parity",
    "normalizer_parity",
    "score_parity",
    "summarizer_parity",
    "tokenizer_parity",
    "wav2vec2_parity",
    "whisper_exports",
    "whisper_parity",
]]

cc_binary(
    name = "export_tokens",
    srcs = ["export_tokens.cc"],
    deps = [
        "//base:json",
        "//base:progress",
        "//base:status",
        "//base/program",
        "//base/text",
        "//data/tokenizers:pretrained",
    ],
)
