exports_files(
    [".clang-tidy"],
    visibility = ["//:__subpackages__"],
)

filegroup(
    name = "manual",
    srcs = [
        "LICENSE",
        "README.md",
    ] + glob(["docs/*"]),
    visibility = [
        "//api:__pkg__",
        "//tools:__subpackages__",
    ],
)
