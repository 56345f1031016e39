load(":relocatable.bzl", "MODULES", "PROGRAMS", "relocatable_binary")

package(default_visibility = ["//tools:__pkg__"])

[relocatable_binary(
    name = name,
    library = library,
) for name, library in (PROGRAMS | MODULES).items()]

# All but the programs. The GPU kit has these too.
filegroup(
    name = "common",
    srcs = glob(["*.py"]) + [
        "//:manual",
        "//base:version",
        "//tools:lockstep_conformer.py",
        "//trainer:demo",
        "//trainer:recipes",
    ],
    visibility = ["//tools/kit:__pkg__"],
)

filegroup(
    name = "contents",
    srcs = list(PROGRAMS | MODULES) + [":common"],
    tags = ["manual"],
)
