package(default_visibility = [
    "//data:__subpackages__",
    "//eval:__subpackages__",
    "//models:__subpackages__",
    "//tools:__subpackages__",
    "//trainer:__subpackages__",
])

cc_library(
    name = "batch_plan",
    srcs = ["batch_plan.cc"],
    hdrs = ["batch_plan.h"],
    deps = ["//base:random"],
)

cc_library(
    name = "worker_pool",
    srcs = ["worker_pool.cc"],
    hdrs = ["worker_pool.h"],
    deps = ["//third_party:absl"],
)

cc_test(
    name = "batching_test",
    size = "small",
    srcs = ["batching_test.cc"],
    tags = ["threads"],
    deps = [
        ":batch_plan",
        ":worker_pool",
        "//base/testing",
        "//third_party:gtest",
    ],
)

cc_library(
    name = "slice",
    hdrs = ["slice.h"],
)
