load("//third_party:torch.bzl", "torch_library")

package(default_visibility = [
    "//tools:__subpackages__",
    "//trainer:__subpackages__",
])

cc_library(
    name = "report_files",
    srcs = [
        "drift.cc",
        "event_file.cc",
        "metrics_file.cc",
    ],
    hdrs = [
        "dev_summary.h",
        "drift.h",
        "event_file.h",
        "metrics_file.h",
    ],
    # The names in protoc's output are not ours to lint.
    copts = ["--system-header-prefix=trainer/reporters/tensorboard.pb"],
    deps = [
        ":tensorboard",
        "//base:file",
        "//base:json",
        "//base:progress",
        "//base:status",
        "//base/text",
        "//base/text:words_and_signs",
    ],
)

cc_test(
    name = "drift_test",
    size = "small",
    srcs = ["drift_test.cc"],
    deps = [
        ":report_files",
        "//third_party:gtest",
    ],
)

torch_library(
    name = "reporters",
    srcs = [
        "console.cc",
        "files.cc",
        "pace.cc",
    ],
    hdrs = [
        "console.h",
        "files.h",
        "pace.h",
        "reporter.h",
    ],
    deps = [
        ":report_files",
        "//base:machine",
        "//base:progress",
        "//base:status",
        "//base/text",
        "//comm:communicator",
        "//eval:evaluation_report",
        "//trainer:stop_signals",
        "//trainer/reporters/pages",
        "//trainer/step",
    ],
)

genrule(
    name = "tensorboard_sources",
    srcs = ["tensorboard.proto"],
    outs = [
        "tensorboard.pb.cc",
        "tensorboard.pb.h",
    ],
    cmd = "$(location //third_party:protoc) --proto_path=$$(dirname $<) --cpp_out=$(RULEDIR) $<",
    tools = ["//third_party:protoc"],
)

cc_library(
    name = "tensorboard",
    srcs = ["tensorboard.pb.cc"],
    hdrs = ["tensorboard.pb.h"],
    deps = ["//third_party:protobuf"],
)
