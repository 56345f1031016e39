load("//third_party:torch.bzl", "torch_binary", "torch_library")

package(default_visibility = [
    "//tools:__subpackages__",
    "//trainer:__pkg__",
])

cc_library(
    name = "rouge",
    srcs = [
        "porter_stemmer.cc",
        "rouge.cc",
        "rouge_tokens.cc",
        "sentences.cc",
    ],
    hdrs = [
        "porter_stemmer.h",
        "rouge.h",
        "rouge_tokens.h",
        "sentences.h",
    ],
    deps = [
        "//base:text",
        "//third_party:absl",
        "//third_party:utf8proc",
    ],
)

cc_library(
    name = "metrics",
    srcs = [
        "edit_distance.cc",
        "metrics.cc",
    ],
    hdrs = [
        "edit_distance.h",
        "metrics.h",
    ],
    deps = [
        ":rouge",
        "//base:json",
        "//base:status",
        "//base:text",
        "//data:text_rules",
    ],
)

cc_library(
    name = "corpus_flags",
    srcs = ["corpus_flags.cc"],
    hdrs = ["corpus_flags.h"],
    deps = [
        "//base:program",
        "//data:speech_corpus",
        "//data:summary_corpus",
        "//third_party:gflags",
    ],
)

cc_library(
    name = "rouge_flags",
    srcs = ["rouge_flags.cc"],
    hdrs = ["rouge_flags.h"],
    deps = [
        ":rouge",
        "//base:program",
        "//base:status",
        "//base:text",
        "//third_party:gflags",
    ],
)

torch_library(
    name = "evaluator",
    srcs = ["evaluator.cc"],
    hdrs = [
        "evaluator.h",
        "losses.h",
    ],
    deps = [
        ":metrics",
        "//base:file",
        "//base:json",
        "//base:status",
        "//comm:communicator",
        "//data:batch_plan",
        "//models:task",
    ],
)

torch_library(
    name = "common_flags",
    srcs = ["common_flags.cc"],
    hdrs = ["common_flags.h"],
    deps = [
        ":corpus_flags",
        ":evaluator",
        "//base:program",
        "//base:status",
        "//comm:job",
        "//data:batch_plan",
        "//models:model_folder",
        "//models:registry",
        "//third_party:gflags",
    ],
)

torch_binary(
    name = "evaluate",
    srcs = [
        "evaluate_main.cc",
        "evaluation_report.cc",
        "evaluation_report.h",
    ],
    deps = [
        ":common_flags",
        ":evaluator",
        ":rouge_flags",
        ":score_report",
        "//base:file",
        "//base:program",
        "//base:progress",
        "//base:status",
        "//models:families",
    ],
)

torch_binary(
    name = "predict",
    srcs = ["predict_main.cc"],
    deps = [
        ":common_flags",
        ":evaluator",
        "//base:program",
        "//base:status",
        "//base:text",
        "//models:families",
    ],
)

cc_test(
    name = "metrics_test",
    size = "small",
    srcs = ["metrics_test.cc"],
    deps = [
        ":metrics",
        "//base:random",
        "//base:text",
        "//third_party:gtest",
    ],
)

cc_library(
    name = "score_report",
    srcs = [
        "bootstrap.cc",
        "score_report.cc",
        "text_pairs.cc",
        "word_errors.cc",
    ],
    hdrs = [
        "bootstrap.h",
        "score_report.h",
        "text_pairs.h",
        "word_errors.h",
    ],
    deps = [
        ":metrics",
        "//base:json",
        "//base:random",
        "//base:status",
        "//base:text",
    ],
)

cc_binary(
    name = "score",
    srcs = ["score_main.cc"],
    deps = [
        ":rouge_flags",
        ":score_report",
        "//base:file",
        "//base:program",
        "//base:status",
        "//base:text",
        "//third_party:gflags",
    ],
)

cc_test(
    name = "rouge_test",
    size = "small",
    srcs = ["rouge_test.cc"],
    deps = [
        ":metrics",
        ":rouge",
        "//base:random",
        "//base:testing",
        "//third_party:gtest",
    ],
)

cc_test(
    name = "score_report_test",
    size = "small",
    srcs = ["score_report_test.cc"],
    deps = [
        ":score_report",
        "//base:testing",
        "//third_party:gtest",
    ],
)
