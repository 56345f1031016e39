load("//data:module.bzl", "module")

package(default_visibility = [
    "//data:__subpackages__",
    "//eval:__subpackages__",
    "//models:__subpackages__",
    "//tools:__subpackages__",
    "//trainer:__subpackages__",
])

cc_library(
    name = "parquet_file",
    hdrs = ["parquet_file.h"],
    visibility = ["//visibility:private"],
    deps = ["//base:json"],
)

module(
    name = "lockstep_parquet",
    srcs = ["parquet_file.cc"],
    deps = [
        ":parquet_file",
        "//base:status",
        "//third_party:arrow",
    ],
)

cc_library(
    name = "records",
    srcs = [
        "embedded_files.cc",
        "embedded_files.h",
        "field_names.cc",
        "parquet_records.cc",
        "parquet_records.h",
        "record_audit.cc",
        "records.cc",
        "shards.cc",
        "table_reader.cc",
        "table_reader.h",
    ],
    hdrs = [
        "field_names.h",
        "record_audit.h",
        "records.h",
    ],
    data = [":liblockstep_parquet.so"],
    deps = [
        ":parquet_file",
        "//base:file",
        "//base:json",
        "//base:machine",
        "//base:progress",
        "//base:random",
        "//base:setting",
        "//base:shipped",
        "//base:status",
        "//base/text",
        "//data/batching:slice",
    ],
)

filegroup(
    name = "testdata",
    srcs = glob(["testdata/*"]),
)
