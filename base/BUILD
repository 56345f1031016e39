load(":version.bzl", "version_file")

package(default_visibility = ["//:__subpackages__"])

cc_library(
    name = "status",
    hdrs = [
        "status.h",
        "status_error.h",
    ],
    deps = ["//third_party:absl"],
)

cc_library(
    name = "random",
    hdrs = ["random.h"],
)

cc_library(
    name = "portable_math",
    srcs = ["portable_math.cc"],
    hdrs = ["portable_math.h"],
)

cc_test(
    name = "portable_math_test",
    size = "small",
    srcs = ["portable_math_test.cc"],
    deps = [
        ":portable_math",
        ":random",
        "//third_party:gtest",
    ],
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
    name = "json",
    srcs = ["json.cc"],
    hdrs = ["json.h"],
    deps = [
        ":file",
        ":status",
        "//base/text",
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
    name = "shell",
    srcs = ["shell.cc"],
    hdrs = ["shell.h"],
    deps = [
        ":file",
        ":status",
    ],
)

cc_library(
    name = "shipped",
    srcs = ["shipped.cc"],
    hdrs = ["shipped.h"],
    linkopts = ["-ldl"],
    deps = [
        ":file",
        ":status",
        "//base/text",
    ],
)

cc_test(
    name = "file_test",
    size = "small",
    srcs = ["file_test.cc"],
    deps = [
        ":file",
        "//base/testing",
        "//third_party:gtest",
    ],
)

cc_test(
    name = "machine_test",
    size = "small",
    srcs = ["machine_test.cc"],
    deps = [
        ":machine",
        "//base/testing",
        "//third_party:gtest",
    ],
)

cc_library(
    name = "setting",
    srcs = ["setting.cc"],
    hdrs = ["setting.h"],
    deps = [
        ":json",
        ":status",
    ],
)
