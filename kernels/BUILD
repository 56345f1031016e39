load("//third_party:torch.bzl", "torch_library", "torch_test")

cc_library(
    name = "simd",
    srcs = ["simd.cc"],
    hdrs = [
        "arguments.h",
        "simd.h",
    ],
    textual_hdrs = ["simd.cc"],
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
  -Wall -Wextra -Werror -I. -S $(location device/entry_points.cc) -o - >>$@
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
        "choose_tokens.cc",
        "ctc_loss.cc",
        "depthwise_convolution.cc",
        "dropout.cc",
        "gradient_sum.cc",
    ],
    hdrs = [
        "adamw.h",
        "choose_tokens.h",
        "ctc_loss.h",
        "depthwise_convolution.h",
        "dropout.h",
        "gradient_sum.h",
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
    deps = [":kernels"],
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
    deps = [":device_cases"],
)

cc_test(
    name = "device_gpu_test",
    size = "medium",
    args = ["--gtest_filter=Gpu*"],
    tags = ["gpu"],
    deps = [":device_cases"],
)
