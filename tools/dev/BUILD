load("//tools:python_tool.bzl", "python_tool")

package(default_visibility = ["//tools:__subpackages__"])

PROGRAMS = [
    "//tools:average",
    "//tools:check_data",
    "//tools:compare_runs",
    "//eval:evaluate",
    "//eval:predict",
    "//eval:score",
    "//trainer:train",
]

sh_binary(
    name = "flags_page",
    srcs = ["flags_page.sh"],
    data = PROGRAMS,
)

sh_test(
    name = "flags_page_test",
    size = "small",
    srcs = ["flags_page.sh"],
    data = PROGRAMS + ["//:manual"],
)

python_tool(
    name = "compile_commands",
    lock = "lint",
)

python_tool(
    name = "update_locks",
    lock = "lint",
)

sh_binary(
    name = "run_sanitized",
    srcs = ["run_sanitized.sh"],
    data = [
        "//third_party/libtorch:tsan.supp",
        "@lockstep_toolchain//:prefix/bin/llvm-symbolizer",
    ],
)
