package(default_visibility = ["//eval:__subpackages__"])

cc_library(
    name = "outputs",
    srcs = [
        "formats.cc",
        "output_folder.cc",
    ],
    hdrs = [
        "formats.h",
        "output_folder.h",
    ],
    deps = [
        "//base:file",
        "//base:setting",
        "//base:status",
        "//base/text",
        "//base/text:line_breaks",
        "//data/corpora:recordings",
    ],
)

cc_test(
    name = "outputs_test",
    size = "small",
    srcs = ["outputs_test.cc"],
    deps = [
        ":outputs",
        "//base/testing",
        "//third_party:gtest",
    ],
)
