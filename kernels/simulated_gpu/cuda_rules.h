// What LibTorch's operators do on CUDA that they do not do on the CPU. The facts are those of
// release 2.11, from the documentation of torch.use_deterministic_algorithms and from its kernels.
#pragma once

#include <absl/strings/strip.h>

#include <algorithm>
#include <span>
#include <string_view>

#include "third_party/torch.h"

namespace lockstep::simulated_gpu {

inline constexpr std::string_view kNeverDeterministic[] = {"_adaptive_avg_pool2d_backward",
                                                           "_adaptive_avg_pool3d_backward",
                                                           "_ctc_loss_backward",
                                                           "_upsample_bicubic2d_aa_backward",
                                                           "_upsample_bilinear2d_aa_backward",
                                                           "adaptive_max_pool2d_backward",
                                                           "avg_pool3d_backward",
                                                           "fractional_max_pool2d_backward",
                                                           "fractional_max_pool3d_backward",
                                                           "grid_sampler_2d_backward",
                                                           "grid_sampler_3d_backward",
                                                           "histc",
                                                           "max_pool3d_with_indices_backward",
                                                           "max_unpool2d",
                                                           "max_unpool3d",
                                                           "nll_loss2d_forward",
                                                           "put",
                                                           "reflection_pad1d_backward",
                                                           "reflection_pad2d_backward",
                                                           "reflection_pad3d_backward",
                                                           "upsample_bicubic2d_backward",
                                                           "upsample_bilinear2d_backward",
                                                           "upsample_linear1d_backward",
                                                           "upsample_trilinear3d_backward"};

// These add with atomic instructions, unless LibTorch's deterministic mode is on.
inline constexpr std::string_view kDeterministicOnRequest[] = {
    "_index_put_impl", "index_add", "index_copy", "scatter", "scatter_add", "scatter_reduce"};

// These return a number, or a tensor whose size depends on the data.
inline constexpr std::string_view kWaiting[] = {
    "_ctc_loss",     "_local_scalar_dense", "_unique", "_unique2",           "bincount",  "equal",
    "masked_select", "repeat_interleave",   "nonzero", "unique_consecutive", "unique_dim"};

// Throws if the operator could give other bits in another process.
inline void CheckDeterministic(std::string_view name, std::span<const c10::IValue> arguments) {
  name = absl::StripSuffix(name, "_");
  const auto is_product = [](const c10::IValue& value) {
    return value.isString() && value.toStringRef() == "prod";
  };
  const bool never =
      std::ranges::count(kNeverDeterministic, name) > 0 ||
      (name == "cumsum" && !at::isIntegralType(arguments[0].toTensor().scalar_type(), true)) ||
      (name == "bincount" && !arguments[1].isNone()) ||
      (name == "median" && arguments.size() > 1) ||
      (name == "_embedding_bag_dense_backward" && arguments[7].toInt() == 2) ||
      (name == "scatter_reduce" && std::ranges::any_of(arguments, is_product));
  TORCH_CHECK(!never, name, " has no deterministic form on CUDA");
  const at::Context& context = at::globalContext();
  TORCH_CHECK(
      context.deterministicAlgorithms() || std::ranges::count(kDeterministicOnRequest, name) == 0,
      name, " is not deterministic on CUDA before MakeGpusDeterministic");
  TORCH_CHECK(!context.userEnabledCuDNN() || !name.starts_with("convolution"), name,
              " would take a plan of cuDNN's, which depends on free memory");
}

inline bool WaitsForDevice(std::string_view name, std::span<const c10::IValue> arguments) {
  if (name != "index" && name != "_index_put_impl_") return std::ranges::count(kWaiting, name) > 0;
  // A mask among the indices goes through `nonzero`.
  return std::ranges::any_of(arguments[1].toListRef(), [](const c10::IValue& index) {
    return index.isTensor() && index.toTensor().defined() &&
           index.toTensor().scalar_type() == at::kBool;
  });
}

}  // namespace lockstep::simulated_gpu
