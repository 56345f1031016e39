load("//third_party:gpu.bzl", "NEEDS_GPU")
load("//third_party:torch.bzl", "torch_binary", "torch_library", "torch_test")

VECTOR_CODE = glob(
    ["simd/*.cc"],
    exclude = ["*/*_test.cc"],
)

cc_library(
    name = "simd",
    srcs = VECTOR_CODE,
    hdrs = [
        "arguments.h",
        "simd/int8.h",
        "simd/matrix.h",
        "simd/processor.h",
        "simd/product.h",
        "simd/scratch.h",
        "simd/simd.h",
    ],
    textual_hdrs = VECTOR_CODE + ["simd/vectors-inl.h"],
    visibility = [
        "//comm:__pkg__",
        "//data:__subpackages__",
        "//models/asr/whisper:__pkg__",
    ],
    deps = [
        "//base:portable_math",
        "//third_party:highway",
    ],
)

DEVICE_CODE = glob(["device/*work.h"]) + [
    "arguments.h",
    "device/math.h",
]

CLANG = "@lockstep_toolchain//:prefix/bin/clang-22"

# For Volta and later, and any driver since CUDA 12. As on the CPU, a multiply and an add round twice.
# The simulated GPU searches a kernel's arguments for addresses, so they may have no padding.
genrule(
    name = "ptx",
    srcs = DEVICE_CODE + [
        "device/entry_points.cc",
        CLANG,
        "@lockstep_toolchain//:compiler_files",
    ],
    outs = ["kernels.ptx"],
    cmd = """
$(location %s) --no-default-config -no-canonical-prefixes --target=nvptx64-nvidia-cuda -march=sm_70 \\
  --cuda-feature=+ptx80 -std=c++20 -O3 -ffreestanding -fno-exceptions -fno-math-errno -ffp-contract=off \\
  -Wall -Wextra -Wpadded -Werror -I$$(dirname $(location arguments.h))/.. -S $(location device/entry_points.cc) -o $@
""" % CLANG,
)

genrule(
    name = "ptx_as_text",
    srcs = [":ptx"],
    outs = ["ptx.cpp"],
    cmd = """
echo 'namespace lockstep::device { extern const char* const kPtx = R"ptx(' >$@
cat $< >>$@
echo ')ptx"; }' >>$@
""",
)

# `manual` keeps NVIDIA's assembler out of `bazel test //...`. CI runs it.
sh_test(
    name = "ptxas_test",
    size = "small",
    srcs = ["device/ptxas_test.sh"],
    args = [
        "$(rootpath @lockstep_ptxas//:prefix/bin/ptxas)",
        "$(rootpath :ptx)",
    ],
    data = [
        ":ptx",
        "@lockstep_ptxas//:prefix/bin/ptxas",
    ],
    tags = ["manual"],
)

torch_library(
    name = "accelerator",
    srcs = [
        "device/accelerator.cc",
        ":ptx_as_text",
    ] + select({
        "//third_party:cuda": ["device/cuda.cc"],
        "//conditions:default": [],
    }),
    hdrs = [
        "device/accelerator.h",
        "device/ptx.h",
        "device/work.h",
    ],
    linkopts = ["-ldl"],
    visibility = [
        "//comm:__subpackages__",
        "//kernels:__subpackages__",
    ],
    alwayslink = True,
)

torch_library(
    name = "device",
    srcs = [
        "device/launch.cc",
        "runtime/path.cc",
        "runtime/threads.cc",
    ],
    hdrs = DEVICE_CODE + [
        "device/launch.h",
        "runtime/path.h",
        "runtime/threads.h",
    ],
    deps = [":accelerator"],
)

torch_library(
    name = "lazy_tensor",
    srcs = ["runtime/lazy_tensor.cc"],
    hdrs = ["runtime/lazy_tensor.h"],
    visibility = [
        "//eval:__pkg__",
        "//models:__subpackages__",
        "//trainer:__subpackages__",
    ],
    deps = ["//base:status"],
)

torch_library(
    name = "kernels",
    srcs = [
        "activation.cc",
        "attention/attention.cc",
        "attention/attention_forms.h",
        "attention/device_attention.cc",
        "attention/step_attention.cc",
        "attention/vector_attention.cc",
        "choose_tokens.cc",
        "convolution/convolution.cc",
        "convolution/depthwise_convolution.cc",
        "convolution/subsampling.cc",
        "convolution/vector_convolution.cc",
        "convolution/vector_convolution.h",
        "ctc_loss.cc",
        "dropout.cc",
        "linear.cc",
        "norm.cc",
        "rotate.cc",
        "runtime/cpu.cc",
        "runtime/cpu.h",
        "runtime/differentiable.cc",
        "runtime/differentiable.h",
        "runtime/packing.cc",
        "runtime/weight_casts.cc",
        "runtime/weight_matrix.cc",
        "softmax.cc",
        "sums.cc",
        "update/adamw.cc",
        "update/gradient_sum.cc",
        "update/noise.cc",
    ],
    hdrs = [
        "activation.h",
        "attention/attention.h",
        "choose_tokens.h",
        "convolution/convolution.h",
        "convolution/depthwise_convolution.h",
        "convolution/subsampling.h",
        "ctc_loss.h",
        "dropout.h",
        "linear.h",
        "norm.h",
        "rotate.h",
        "runtime/packing.h",
        "runtime/transfer.h",
        "runtime/weight_casts.h",
        "runtime/weight_matrix.h",
        "softmax.h",
        "sums.h",
        "update/adamw.h",
        "update/gradient_sum.h",
        "update/noise.h",
    ],
    visibility = [
        "//kernels:__subpackages__",
        "//models:__subpackages__",
        "//trainer:__subpackages__",
    ],
    deps = [
        ":device",
        ":lazy_tensor",
        ":simd",
        "//base:random",
    ],
)

cc_library(
    name = "heap",
    srcs = ["runtime/heap.cc"],
    hdrs = ["runtime/heap.h"],
    visibility = [
        "//comm:__subpackages__",
        "//tools/bench:__pkg__",
        "//trainer/tests:__pkg__",
    ],
    deps = [
        "//third_party:absl",
        "//third_party:libtorch",
    ],
)

cc_test(
    name = "simd_test",
    size = "small",
    srcs = glob(["simd/*_test.cc"]),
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
    visibility = ["//tools:__subpackages__"],
    deps = [
        ":heap",
        ":kernels",
        "//third_party:benchmark",
    ],
)

torch_library(
    name = "device_cases",
    testonly = True,
    srcs = glob(["device/*_test.cc"]) + ["device/device_fixture.h"],
    visibility = ["//tools/kit:__pkg__"],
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
    target_compatible_with = NEEDS_GPU,
    deps = [":device_cases"],
)

cc_test(
    name = "device_simulated_test",
    size = "small",
    args = ["--gtest_filter=Gpu*"],
    tags = ["simulated_gpu"],
    deps = [
        ":device_cases",
        "//kernels/simulated_gpu",
    ],
)
