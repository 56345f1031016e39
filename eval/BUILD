load("//base/program:program.bzl", "program")
load("//third_party:torch.bzl", "torch_library")

package(default_visibility = [
    "//eval:__subpackages__",
    "//tools:__subpackages__",
    "//trainer:__subpackages__",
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
        "//base/text",
        "//third_party:absl",
        "//third_party:utf8proc",
    ],
)

cc_library(
    name = "metrics",
    srcs = [
        "custom_metric.cc",
        "edit_distance.cc",
        "metrics.cc",
    ],
    hdrs = [
        "custom_metric.h",
        "edit_distance.h",
        "metrics.h",
        "tally.h",
    ],
    visibility = [
        "//api:__pkg__",
        "//tools:__subpackages__",
        "//trainer:__subpackages__",
    ],
    deps = [
        ":rouge",
        "//base:json",
        "//base:status",
        "//base/text",
        "//data/tokenizers:text_rules",
        "//third_party:glog",
    ],
)

cc_library(
    name = "corpus_flags",
    srcs = ["corpus_flags.cc"],
    hdrs = ["corpus_flags.h"],
    deps = [
        "//base:machine",
        "//base/program",
        "//data/corpora:speech_corpus",
        "//models:flag_topics",
        "//third_party:gflags",
    ],
)

cc_library(
    name = "rouge_flags",
    srcs = ["rouge_flags.cc"],
    hdrs = ["rouge_flags.h"],
    deps = [
        ":rouge",
        "//base:status",
        "//base/program",
        "//base/text",
        "//third_party:gflags",
    ],
)

cc_library(
    name = "losses",
    hdrs = ["losses.h"],
    deps = [
        "//base:json",
        "//models:task",
    ],
)

torch_library(
    name = "batch_loader",
    srcs = ["batch_loader.cc"],
    hdrs = ["batch_loader.h"],
    deps = [
        "//base:machine",
        "//base:progress",
        "//base:status",
        "//comm:communicator",
        "//data/batching:worker_pool",
        "//models:task",
    ],
)

torch_library(
    name = "evaluator",
    srcs = ["evaluator.cc"],
    hdrs = [
        "evaluator.h",
    ],
    deps = [
        ":batch_loader",
        ":losses",
        ":metrics",
        "//base:json",
        "//base:status",
        "//comm:communicator",
        "//data/batching:batch_plan",
        "//models:layers",
        "//models:task",
    ],
)

torch_library(
    name = "replicas",
    srcs = ["replicas.cc"],
    hdrs = ["replicas.h"],
    deps = [
        "//base:status",
        "//comm:communicator",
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
        "//base:status",
        "//base/program",
        "//comm:job",
        "//data/batching:batch_plan",
        "//models:model_folder",
        "//models:registry",
        "//third_party:gflags",
    ],
)

program(
    name = "evaluate",
    srcs = [
        "evaluate_main.cc",
        "evaluation_report.cc",
        "evaluation_report.h",
    ],
    library = torch_library,
    deps = [
        ":common_flags",
        ":evaluator",
        ":replicas",
        ":rouge_flags",
        ":score_report",
        "//base:file",
        "//base:progress",
        "//base:status",
        "//base/program",
        "//data/records",
        "//models:families",
    ],
)

program(
    name = "predict",
    srcs = ["predict_main.cc"],
    library = torch_library,
    deps = [
        ":common_flags",
        ":evaluator",
        ":replicas",
        "//base:status",
        "//base/program",
        "//base/text",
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
        "//base/text",
        "//third_party:gtest",
    ],
)

cc_library(
    name = "score_report",
    srcs = [
        "alternatives.cc",
        "alternatives.h",
        "bootstrap.cc",
        "score_report.cc",
        "text_file.cc",
        "text_pairs.cc",
        "text_records.cc",
        "text_records.h",
        "word_errors.cc",
    ],
    hdrs = [
        "bootstrap.h",
        "score_report.h",
        "text_file.h",
        "text_pairs.h",
        "word_errors.h",
    ],
    deps = [
        ":metrics",
        "//base:file",
        "//base:json",
        "//base:random",
        "//base:status",
        "//base/text",
        "//data/corpora/speech_formats",
        "//data/records",
    ],
)

program(
    name = "score",
    srcs = ["score_main.cc"],
    deps = [
        ":rouge_flags",
        ":score_report",
        "//base:file",
        "//base:status",
        "//base/program",
        "//base/text",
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
        "//base/testing",
        "//third_party:gtest",
    ],
)

cc_test(
    name = "score_report_test",
    size = "small",
    srcs = ["score_report_test.cc"],
    data = ["//data/records:testdata"],
    deps = [
        ":score_report",
        "//base/testing",
        "//third_party:gtest",
    ],
)
