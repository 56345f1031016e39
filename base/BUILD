load(":version.bzl", "version_file")

package(default_visibility = ["//:__subpackages__"])

cc_library(
    name = "status",
    hdrs = ["status.h"],
    deps = ["//third_party:absl"],
)

cc_library(
    name = "random",
    hdrs = ["random.h"],
)

cc_library(
    name = "progress",
    hdrs = [
        "progress.h",
        "stopwatch.h",
    ],
)

cc_library(
    name = "file",
    srcs = ["file.cc"],
    hdrs = ["file.h"],
    deps = [
        ":progress",
        ":status",
    ],
)

cc_library(
    name = "text",
    srcs = [
        "lines.cc",
        "text.cc",
        "text_stream.cc",
        "text_stream.h",
    ],
    hdrs = [
        "choice.h",
        "lines.h",
        "problems.h",
        "text.h",
    ],
    deps = [
        ":progress",
        ":status",
        "//third_party:icu",
        "//third_party:utf8proc",
        "//third_party:zlib",
    ],
)

cc_library(
    name = "json",
    srcs = ["json.cc"],
    hdrs = ["json.h"],
    deps = [
        ":file",
        ":status",
        ":text",
        "//third_party:json",
    ],
)

version_file(
    name = "version",
    libtorch = "//third_party:libtorch",
)

cc_library(
    name = "machine",
    srcs = ["machine.cc"],
    hdrs = ["machine.h"],
    deps = ["//third_party:absl"],
)

cc_library(
    name = "shipped",
    srcs = ["shipped.cc"],
    hdrs = ["shipped.h"],
    linkopts = ["-ldl"],
    deps = [
        ":file",
        ":status",
        ":text",
    ],
)

cc_library(
    name = "program",
    srcs = [
        "command_line.cc",
        "flagfile.cc",
        "flagfile.h",
        "program.cc",
        "whole_lines.cc",
    ],
    hdrs = [
        "command_line.h",
        "program.h",
        "whole_lines.h",
    ],
    data = [":version"],
    deps = [
        ":file",
        ":machine",
        ":shipped",
        ":status",
        ":text",
        "//third_party:gflags",
        "//third_party:glog",
    ],
)

cc_library(
    name = "testing",
    testonly = True,
    hdrs = [
        "scratch_folder.h",
        "status_matchers.h",
    ],
    deps = [
        ":file",
        ":status",
        "//third_party:glog",
        "//third_party:gtest",
    ],
)

cc_test(
    name = "file_test",
    size = "small",
    srcs = ["file_test.cc"],
    deps = [
        ":file",
        ":testing",
        "//third_party:gtest",
    ],
)

cc_test(
    name = "text_test",
    size = "small",
    srcs = ["text_test.cc"],
    deps = [
        ":json",
        ":status",
        ":testing",
        ":text",
        "//third_party:gtest",
    ],
)

cc_test(
    name = "command_line_test",
    size = "small",
    srcs = ["command_line_test.cc"],
    deps = [
        ":program",
        ":testing",
        "//third_party:gflags",
        "//third_party:gtest",
    ],
)

cc_test(
    name = "machine_test",
    size = "small",
    srcs = ["machine_test.cc"],
    deps = [
        ":machine",
        ":testing",
        "//third_party:gtest",
    ],
)
