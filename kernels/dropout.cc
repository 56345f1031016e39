#include "kernels/dropout.h"

#include <cmath>
#include <optional>

#include "kernels/device/launch.h"
#include "kernels/device/step_work.h"
#include "kernels/simd.h"

namespace lockstep::kernels {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::tensor_list;

at::Tensor DroppedElements(const at::Tensor& x, const simd::DropoutMask& mask) {
  constexpr int64_t kWord = 0xffffffff;
  const auto multiplier = [](int i) { return int64_t{simd::kHashMultipliers[i]}; };
  const auto key = static_cast<int64_t>(mask.key);
  at::Tensor hash = at::arange(x.numel(), x.options().dtype(at::kLong));
  hash.mul_(multiplier(0)).add_(key & kWord).bitwise_and_(kWord);
  hash.bitwise_xor_(hash.bitwise_right_shift(16)).mul_(multiplier(1));
  hash.bitwise_xor_(key >> 32).bitwise_and_(kWord);
  hash.bitwise_xor_(hash.bitwise_right_shift(15)).mul_(multiplier(2)).bitwise_and_(kWord);
  return hash.lt(int64_t{mask.threshold} << 8).view(x.sizes());
}

at::Tensor ApplyMask(const at::Tensor& x, const std::optional<at::Tensor>& residual,
                     const simd::DropoutMask& mask, Path path) {
  const bool on_device = UsesDeviceCode(path, x);
  if (!on_device && (!UsesVectorCode(path, x) || (residual && !UsesVectorCode(path, *residual)))) {
    const at::Tensor kept = x.mul(mask.scale).masked_fill_(DroppedElements(x, mask), 0);
    return residual ? kept + *residual : kept;
  }
  const at::Tensor dense = x.contiguous();
  const at::Tensor dense_residual = residual ? residual->contiguous() : at::Tensor();
  at::Tensor out =
      at::empty(x.sizes(), x.options().dtype(at::result_type(x, residual.value_or(x))));
  if (on_device) {
    using device::FloatsOf;
    device::Launch(
        device::Dropout{FloatsOf(dense), FloatsOf(dense_residual), FloatsOf(out), x.numel(), mask},
        device::CeilDivide(x.numel(), device::kGroupSize), x.device(), path);
    return out;
  }
  simd::Dropout(dense.const_data_ptr<float>(),
                residual ? dense_residual.const_data_ptr<float>() : nullptr, x.numel(), mask,
                out.data_ptr<float>());
  return out;
}

struct KeyedDropout : torch::autograd::Function<KeyedDropout> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& x,
                            const std::optional<at::Tensor>& residual, simd::DropoutMask mask,
                            Path path) {
    context->saved_data["key"] = static_cast<int64_t>(mask.key);
    context->saved_data["threshold"] = int64_t{mask.threshold};
    context->saved_data["scale"] = double{mask.scale};
    context->saved_data["path"] = static_cast<int64_t>(path);
    context->saved_data["has_residual"] = residual.has_value();
    return ApplyMask(x, residual, mask, path);
  }

  static tensor_list backward(AutogradContext* context, tensor_list gradients) {
    auto& saved = context->saved_data;
    const simd::DropoutMask mask{.key = static_cast<uint64_t>(saved["key"].toInt()),
                                 .threshold = static_cast<uint32_t>(saved["threshold"].toInt()),
                                 .scale = static_cast<float>(saved["scale"].toDouble())};
    return {ApplyMask(gradients[0], std::nullopt, mask, static_cast<Path>(saved["path"].toInt())),
            saved["has_residual"].toBool() ? gradients[0] : at::Tensor(),
            {},
            {}};
  }
};

simd::DropoutMask MakeMask(const at::Tensor& x, double weight, double rate, RandomKey key) {
  CHECK(rate >= 0 && rate < 1) << rate;
  TORCH_CHECK(x.numel() < int64_t{1} << 32, "dropout takes fewer than 2^32 elements, not ",
              x.numel(), "; use smaller micro-batches");
  return {.key = key.bits(),
          .threshold = static_cast<uint32_t>(std::ldexp(rate, 24)),
          .scale = static_cast<float>(weight / (1 - rate))};
}

}  // namespace

at::Tensor Dropout(const at::Tensor& x, double rate, RandomKey key, Path path) {
  if (rate == 0) return x;
  return KeyedDropout::apply(x, std::optional<at::Tensor>(), MakeMask(x, 1, rate, key), path);
}

at::Tensor AddDropout(const at::Tensor& residual, double weight, const at::Tensor& x, double rate,
                      RandomKey key, Path path) {
  CHECK(residual.sizes() == x.sizes());
  if (rate == 0) return residual.add(x, weight);
  return KeyedDropout::apply(x, std::optional(residual), MakeMask(x, weight, rate, key), path);
}

}  // namespace lockstep::kernels
