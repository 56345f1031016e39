load("//third_party:gpu.bzl", "NEEDS_SIMULATED_GPU")
load("//third_party:torch.bzl", "torch_library", "torch_test")

package(default_testonly = True)

torch_library(
    name = "simulated_gpu",
    srcs = [
        "accelerator.cc",
        "cuda_only_operators.cc",
        "cuda_rules.h",
        "device.cc",
        "memory.cc",
        "memory.h",
        "operators.cc",
        "operators.h",
        "usage.cc",
    ],
    hdrs = ["simulated_gpu.h"],
    target_compatible_with = NEEDS_SIMULATED_GPU,
    visibility = ["//:__subpackages__"],
    deps = [
        "//kernels:accelerator",
        "//third_party/gloo",
    ],
    alwayslink = True,
)

torch_test(
    name = "faults_test",
    srcs = ["faults_test.cc"],
    tags = ["simulated_gpu"],
    deps = [
        ":simulated_gpu",
        "//kernels",
    ],
)
