load("//third_party:torch.bzl", "torch_binary", "torch_library", "torch_test")

VECTOR_CODE = glob(["simd/*.cc"])

cc_library(
    name = "simd",
    srcs = VECTOR_CODE,
    hdrs = [
        "arguments.h",
        "matrix.h",
        "scratch.h",
        "simd.h",
    ],
    textual_hdrs = VECTOR_CODE + ["simd/vectors-inl.h"],
    deps = ["//third_party:highway"],
)

DEVICE_CODE = [
    "arguments.h",
    "device/ctc_work.h",
    "device/step_work.h",
    "device/token_work.h",
    "device/work.h",
]

CLANG = "@lockstep_toolchain//:prefix/bin/clang-22"

# For Volta and later, and any driver since CUDA 12. As on the CPU, a multiply and an add round twice.
genrule(
    name = "ptx",
    srcs = DEVICE_CODE + [
        "device/entry_points.cc",
        CLANG,
        "@lockstep_toolchain//:compiler_files",
    ],
    outs = ["ptx.cpp"],
    cmd = """
echo 'namespace lockstep::device { extern const char* const kPtx = R"ptx(' >$@
$(location %s) --no-default-config -no-canonical-prefixes --target=nvptx64-nvidia-cuda -march=sm_70 \\
  --cuda-feature=+ptx80 -std=c++20 -O3 -ffreestanding -fno-exceptions -fno-math-errno -ffp-contract=off \\
  -Wall -Wextra -Werror -I$$(dirname $(location arguments.h))/.. -S $(location device/entry_points.cc) -o - >>$@
echo ')ptx"; }' >>$@
""" % CLANG,
)

torch_library(
    name = "device",
    srcs = [
        "device/launch.cc",
        ":ptx",
    ] + select({
        "//third_party:cuda": ["device/gpu.cc"],
        "//conditions:default": ["device/gpu_absent.cc"],
    }),
    hdrs = DEVICE_CODE + [
        "device/launch.h",
        "path.h",
    ],
    linkopts = ["-ldl"],
)

torch_library(
    name = "kernels",
    srcs = [
        "adamw.cc",
        "attention.cc",
        "choose_tokens.cc",
        "cpu.cc",
        "cpu.h",
        "ctc_loss.cc",
        "depthwise_convolution.cc",
        "differentiable.cc",
        "differentiable.h",
        "dropout.cc",
        "gradient_sum.cc",
        "linear.cc",
        "norm.cc",
        "packing.cc",
        "subsampling.cc",
    ],
    hdrs = [
        "adamw.h",
        "attention.h",
        "choose_tokens.h",
        "ctc_loss.h",
        "depthwise_convolution.h",
        "dropout.h",
        "gradient_sum.h",
        "linear.h",
        "norm.h",
        "packing.h",
        "subsampling.h",
        "transfer.h",
    ],
    visibility = [
        "//models:__subpackages__",
        "//trainer:__pkg__",
    ],
    deps = [
        ":device",
        ":simd",
        "//base:random",
    ],
)

cc_library(
    name = "heap",
    srcs = ["heap.cc"],
    hdrs = ["heap.h"],
    visibility = ["//comm:__pkg__"],
    deps = [
        "//third_party:absl",
        "//third_party:libtorch",
    ],
)

cc_test(
    name = "simd_test",
    size = "small",
    srcs = ["simd_test.cc"],
    deps = [
        ":simd",
        "//base:random",
        "//third_party:gtest",
        "//third_party:highway",
    ],
)

torch_test(
    name = "paths_test",
    srcs = ["paths_test.cc"],
    deps = [
        ":kernels",
        "//third_party:highway",
    ],
)

torch_binary(
    name = "benchmark",
    srcs = ["benchmark.cc"],
    visibility = ["//tools:__pkg__"],
    deps = [
        ":heap",
        ":kernels",
        "//third_party:benchmark",
    ],
)

torch_library(
    name = "device_cases",
    testonly = True,
    srcs = ["device/device_test.cc"],
    deps = [
        ":device",
        ":kernels",
        "//third_party:gtest",
    ],
    alwayslink = True,
)

cc_test(
    name = "device_test",
    size = "small",
    args = ["--gtest_filter=-Gpu*"],
    tags = ["threads"],
    deps = [":device_cases"],
)

cc_test(
    name = "device_gpu_test",
    size = "medium",
    args = ["--gtest_filter=Gpu*"],
    tags = ["gpu"],
    deps = [":device_cases"],
)
