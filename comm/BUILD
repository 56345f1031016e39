load("//third_party:gpu.bzl", "NEEDS_GPU")
load("//third_party:torch.bzl", "torch_binary", "torch_library", "torch_test")

package(default_visibility = [
    "//eval:__pkg__",
    "//tools:__subpackages__",
    "//trainer:__subpackages__",
])

cc_library(
    name = "deal",
    srcs = ["deal.cc"],
    hdrs = ["deal.h"],
)

cc_library(
    name = "launcher",
    srcs = [
        "launcher.cc",
        "rendezvous.cc",
        "sockets.cc",
        "watchdog.cc",
    ],
    hdrs = [
        "launcher.h",
        "rendezvous.h",
        "sockets.h",
        "watchdog.h",
    ],
    deps = [
        "//base:file",
        "//base:program",
        "//base:progress",
        "//base:random",
        "//base:status",
        "//base:text",
    ],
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
    name = "c10d",
    srcs = [
        "c10d.cc",
        "meeting.cc",
    ],
    hdrs = [
        "c10d.h",
        "meeting.h",
    ],
    visibility = ["//visibility:private"],
    deps = [
        ":communicator",
        ":launcher",
        "//base:program",
        "//base:progress",
        "//base:status",
        "//kernels:accelerator",
        "//third_party/gloo",
    ],
)

cc_library(
    name = "shm_exchange",
    srcs = [
        "shm/combine.cc",
        "shm/exchange.cc",
        "shm/shared_file.cc",
    ],
    hdrs = [
        "shm/combine.h",
        "shm/exchange.h",
        "shm/shared_file.h",
    ],
    textual_hdrs = ["shm/combine.cc"],
    visibility = ["//visibility:private"],
    deps = [
        ":launcher",
        ":operation",
        "//base:file",
        "//base:status",
        "//third_party:highway",
    ],
)

torch_library(
    name = "shm",
    srcs = ["shm/shm_communicator.cc"],
    hdrs = ["shm/shm_communicator.h"],
    visibility = ["//visibility:private"],
    deps = [
        ":communicator",
        ":launcher",
        ":shm_exchange",
        "//base:json",
        "//base:machine",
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
        ":c10d",
        ":communicator",
        ":launcher",
        ":shm",
        "//base:machine",
        "//base:program",
        "//base:progress",
        "//base:status",
        "//base:text",
        "//kernels:accelerator",
        "//kernels:heap",
    ],
)

cc_library(
    name = "on_ranks",
    testonly = True,
    hdrs = ["on_ranks.h"],
    deps = [
        ":job",
        "//base:json",
        "//base:testing",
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
        ":launcher",
        ":on_ranks",
    ],
)

torch_library(
    name = "contract",
    testonly = True,
    srcs = ["contract_test.cc"],
    visibility = ["//tools/kit:__pkg__"],
    deps = [
        ":job",
        ":launcher",
        "//base:testing",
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

torch_test(
    name = "launching_test",
    size = "medium",
    srcs = ["launching_test.cc"],
    tags = ["threads"],
    deps = [
        ":c10d",
        ":job",
        ":launcher",
        "//base:program",
        "//base:testing",
    ],
)

cc_test(
    name = "shm_exchange_test",
    size = "small",
    srcs = ["shm/exchange_test.cc"],
    tags = ["threads"],
    deps = [
        ":launcher",
        ":shm_exchange",
        "//base:random",
        "//base:testing",
        "//third_party:gtest",
        "//third_party:highway",
    ],
)

torch_library(
    name = "measure",
    srcs = [
        "benchmarks/measure.cc",
        "benchmarks/model_shapes.h",
    ],
    hdrs = ["benchmarks/measure.h"],
    visibility = ["//visibility:private"],
    deps = [
        ":communicator",
        "//base:json",
        "//base:progress",
        "//base:status",
        "//base:text",
    ],
)

torch_binary(
    name = "benchmark_rank",
    srcs = ["benchmarks/rank_main.cc"],
    visibility = ["//visibility:private"],
    deps = [
        ":job",
        ":measure",
        "//base:program",
        "//base:status",
        "//third_party:gflags",
    ],
)

# `manual` keeps Open MPI out of `bazel test //...`.
torch_binary(
    name = "benchmark_mpi_rank",
    srcs = ["benchmarks/mpi_rank_main.cc"],
    tags = ["manual"],
    visibility = ["//visibility:private"],
    deps = [
        ":measure",
        "//base:program",
        "@lockstep_mpi//:mpi",
    ],
)

cc_library(
    name = "benchmark_driver",
    srcs = ["benchmarks/driver.cc"],
    hdrs = ["benchmarks/driver.h"],
    visibility = ["//visibility:private"],
    deps = [
        "//base:file",
        "//base:json",
        "//base:program",
        "//base:status",
        "//base:text",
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
