load("//tools/archive:relocatable.bzl", "PROGRAMS", "relocatable_binary")

package(
    default_testonly = True,
    default_visibility = ["//tools:__pkg__"],
)

exports_files(["build.sh"])

BINARIES = PROGRAMS | {
    "test-collectives": "//comm:contract",
    "test-conformance": "//trainer/conformance:on_gpu",
    "test-kernels": "//kernels:device_cases",
}

[relocatable_binary(
    name = name,
    library = library,
    with_own_libtorch = True,
) for name, library in BINARIES.items()]

filegroup(
    name = "contents",
    srcs = glob(["**/*.py"]) + list(BINARIES) + [
        "//tools/archive:common",
        "//trainer/conformance:corpora",
        "//trainer/conformance:gpu_cases",
    ],
    tags = ["manual"],
)
