#include "kernels/dropout.h"

#include <cmath>

#include "kernels/device/element_work.h"
#include "kernels/device/launch.h"
#include "kernels/runtime/cpu.h"
#include "kernels/runtime/differentiable.h"

namespace lockstep::kernels {
namespace {

using device::FloatsOf;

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

// `residual` may be undefined. Device code writes the result in `type` at once, which spares a
// cast.
at::Tensor ApplyMask(const at::Tensor& x, const at::Tensor& residual, const simd::DropoutMask& mask,
                     at::ScalarType type, Path path) {
  const bool on_device = UsesDeviceCode(path, x);
  const bool adds = residual.defined();
  if (!on_device && (!UsesVectorCode(path, x) || (adds && !UsesVectorCode(path, residual)))) {
    const at::Tensor kept = x.mul(mask.scale).masked_fill_(DroppedElements(x, mask), 0);
    return adds ? kept + residual : kept;
  }
  const at::Tensor dense = x.contiguous();
  const at::Tensor dense_residual = adds ? residual.contiguous() : at::Tensor();
  at::Tensor out = x.new_empty(x.sizes(), on_device ? type : at::kFloat);
  if (on_device) {
    device::Launch(
        device::Dropout{FloatsOf(dense), FloatsOf(dense_residual), FloatsOf(out), x.numel(), mask},
        device::ElementGroups(x.numel()), x.device(), path);
    return out;
  }
  ForEachPartOfRows(x.numel(), 1, [&](int64_t first, int64_t count) {
    simd::Dropout(In(dense) + first, adds ? In(dense_residual) + first : nullptr, count,
                  MaskFrom(mask, first), Out(out) + first);
  });
  return out;
}

at::Tensor KeyedDropout(const at::Tensor& x, const at::Tensor& residual, simd::DropoutMask mask,
                        Path path) {
  const at::ScalarType out_type = at::result_type(x, residual.defined() ? residual : x);
  return Differentiable(
      {x, residual}, [&](Tensors&) { return ApplyMask(x, residual, mask, out_type, path); },
      [=, type = x.scalar_type()](const at::Tensor& gradient, const Tensors&) -> Tensors {
        return {ApplyMask(gradient, {}, mask, type, path), gradient};
      });
}

}  // namespace

simd::DropoutMask MakeMask(int64_t elements, double rate, RandomKey key, double weight) {
  CHECK(rate >= 0 && rate < 1) << rate;
  TORCH_CHECK(rate == 0 || elements < int64_t{1} << 32,
              "dropout takes fewer than 2^32 elements, not ", elements,
              "; use smaller micro-batches");
  return {.key = key.bits(),
          .threshold = static_cast<uint32_t>(std::ldexp(rate, 24)),
          .scale = static_cast<float>(weight / (1 - rate))};
}

at::Tensor Dropout(const at::Tensor& x, double rate, RandomKey key, Path path) {
  if (rate == 0) return x;
  return KeyedDropout(x, {}, MakeMask(x.numel(), rate, key), path);
}

at::Tensor AddScaled(const at::Tensor& residual, double weight, const at::Tensor& x, Path path) {
  // Whether ATen rounds that product depends on the processor, and on the element's place.
  if (weight == 1 || !UsesVectorCode(path, x)) return residual.add(x, weight);
  return KeyedDropout(x, residual, MakeMask(x.numel(), 0, RandomKey(0), weight), path);
}

at::Tensor AddDropout(const at::Tensor& residual, double weight, const at::Tensor& x, double rate,
                      RandomKey key, Path path) {
  CHECK(residual.sizes() == x.sizes());
  if (rate == 0) return AddScaled(residual, weight, x, path);
  return KeyedDropout(x, residual, MakeMask(x.numel(), rate, key, weight), path);
}

}  // namespace lockstep::kernels
