load("//third_party:gpu.bzl", "NEEDS_GPU")
load("//third_party:torch.bzl", "torch_binary", "torch_library", "torch_test")

package(default_visibility = [
    "//comm:__subpackages__",
    "//eval:__subpackages__",
    "//tools:__subpackages__",
    "//trainer:__subpackages__",
])

cc_library(
    name = "deal",
    srcs = ["deal.cc"],
    hdrs = ["deal.h"],
)

cc_library(
    name = "operation",
    hdrs = ["operation.h"],
)

torch_library(
    name = "communicator",
    srcs = [
        "communicator.cc",
        "map_in_order.cc",
    ],
    hdrs = [
        "check_same.h",
        "communicator.h",
        "map_in_order.h",
        "teamwork.h",
    ],
    deps = [
        ":deal",
        ":operation",
        "//base:json",
        "//base:progress",
        "//base:status",
    ],
)

torch_library(
    name = "job",
    srcs = [
        "job.cc",
    ],
    hdrs = ["job.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":communicator",
        "//base:machine",
        "//base:progress",
        "//base:setting",
        "//base:status",
        "//base/program",
        "//base/text",
        "//comm/backends:c10d",
        "//comm/backends:shm",
        "//comm/launch:launcher",
        "//kernels:accelerator",
        "//kernels:heap",
        "//kernels:simd",
    ],
)

cc_library(
    name = "on_ranks",
    testonly = True,
    hdrs = ["on_ranks.h"],
    deps = [
        ":job",
        "//base:json",
        "//base/testing",
    ],
)

torch_test(
    name = "job_test",
    size = "medium",
    srcs = ["job_test.cc"],
    tags = ["threads"],
    deps = [
        ":communicator",
        ":deal",
        ":job",
        ":on_ranks",
        "//comm/launch:launcher",
    ],
)

torch_library(
    name = "contract",
    testonly = True,
    srcs = ["contract_test.cc"],
    visibility = ["//tools/kit:__pkg__"],
    deps = [
        ":job",
        "//base/testing",
        "//comm/launch:launcher",
        "//third_party:gtest",
    ],
    alwayslink = True,
)

cc_test(
    name = "contract_test",
    size = "medium",
    args = ["--gtest_filter=Cpu*"],
    tags = ["threads"],
    deps = [":contract"],
)

cc_test(
    name = "contract_gpu_test",
    size = "medium",
    args = ["--gtest_filter=Gpu*"],
    tags = ["gpu"],
    target_compatible_with = NEEDS_GPU,
    deps = [":contract"],
)

cc_test(
    name = "contract_simulated_test",
    size = "medium",
    args = ["--gtest_filter=Gpu*"],
    tags = ["simulated_gpu"],
    deps = [
        ":contract",
        "//kernels/simulated_gpu",
    ],
)

torch_library(
    name = "measure",
    srcs = [
        "benchmarks/measure.cc",
        "benchmarks/model_shapes.h",
    ],
    hdrs = ["benchmarks/measure.h"],
    visibility = ["//comm:__subpackages__"],
    deps = [
        ":communicator",
        "//base:json",
        "//base:progress",
        "//base:setting",
    ],
)

torch_binary(
    name = "benchmark_rank",
    srcs = ["benchmarks/rank_main.cc"],
    visibility = ["//comm:__subpackages__"],
    deps = [
        ":job",
        ":measure",
        "//base:status",
        "//base/program",
        "//third_party:gflags",
    ],
)

# `manual` keeps Open MPI out of `bazel test //...`.
torch_binary(
    name = "benchmark_mpi_rank",
    srcs = ["benchmarks/mpi_rank_main.cc"],
    tags = ["manual"],
    visibility = ["//comm:__subpackages__"],
    deps = [
        ":measure",
        "//base/program",
        "@lockstep_mpi//:mpi",
    ],
)

cc_library(
    name = "benchmark_driver",
    srcs = ["benchmarks/driver.cc"],
    hdrs = ["benchmarks/driver.h"],
    visibility = ["//comm:__subpackages__"],
    deps = [
        "//base:file",
        "//base:json",
        "//base:setting",
        "//base:shipped",
        "//base:status",
        "//base/program",
        "//base/text",
        "//third_party:benchmark",
        "//third_party:gflags",
        "//third_party:glog",
    ],
)

[cc_binary(
    name = name + "_benchmark",
    srcs = ["benchmarks/%s_main.cc" % name],
    data = [
        ":benchmark_mpi_rank",
        ":benchmark_rank",
        "@lockstep_mpi//:prefix/bin/mpirun",
    ],
    tags = ["manual"],
    deps = [":benchmark_driver"],
) for name in [
    "collectives",
    "gradients",
]]
