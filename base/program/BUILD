package(default_visibility = ["//:__subpackages__"])

cc_library(
    name = "program",
    srcs = [
        "command_line.cc",
        "flagfile.cc",
        "foreign_flags.h",
        "program.cc",
        "whole_lines.cc",
    ],
    hdrs = [
        "command_line.h",
        "flagfile.h",
        "program.h",
        "whole_lines.h",
    ],
    data = ["//base:version"],
    deps = [
        "//base:file",
        "//base:machine",
        "//base:setting",
        "//base:shipped",
        "//base:status",
        "//base/text",
        "//third_party:gflags",
        "//third_party:glog",
    ],
)

cc_test(
    name = "command_line_test",
    size = "small",
    srcs = ["command_line_test.cc"],
    deps = [
        ":program",
        "//base/testing",
        "//third_party:gflags",
        "//third_party:gtest",
    ],
)

cc_test(
    name = "setting_flags_test",
    size = "small",
    srcs = ["setting_flags_test.cc"],
    deps = [
        ":program",
        "//base/testing",
        "//third_party:gflags",
        "//third_party:gtest",
    ],
)

cc_library(
    name = "progress_line",
    srcs = ["progress_line.cc"],
    hdrs = ["progress_line.h"],
    deps = [
        "//base:progress",
        "//third_party:absl",
    ],
)
