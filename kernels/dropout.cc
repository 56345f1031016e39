#include "kernels/dropout.h"

#include <cmath>

#include "kernels/cpu.h"
#include "kernels/device/launch.h"
#include "kernels/device/step_work.h"
#include "kernels/differentiable.h"

namespace lockstep::kernels {
namespace {

constexpr int64_t kElementsInPart = 1 << 15;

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

// `residual` may be undefined.
at::Tensor ApplyMask(const at::Tensor& x, const at::Tensor& residual, const simd::DropoutMask& mask,
                     Path path) {
  const bool on_device = UsesDeviceCode(path, x);
  const bool adds = residual.defined();
  if (!on_device && (!UsesVectorCode(path, x) || (adds && !UsesVectorCode(path, residual)))) {
    const at::Tensor kept = x.mul(mask.scale).masked_fill_(DroppedElements(x, mask), 0);
    return adds ? kept + residual : kept;
  }
  const at::Tensor dense = x.contiguous();
  const at::Tensor dense_residual = adds ? residual.contiguous() : at::Tensor();
  at::Tensor out = at::empty(x.sizes(), x.options().dtype(at::result_type(x, adds ? residual : x)));
  if (on_device) {
    using device::FloatsOf;
    device::Launch(
        device::Dropout{FloatsOf(dense), FloatsOf(dense_residual), FloatsOf(out), x.numel(), mask},
        device::CeilDivide(x.numel(), device::kGroupSize), x.device(), path);
    return out;
  }
  ForEachPart(x.numel(), kElementsInPart, [&](int64_t first, int64_t count) {
    simd::Dropout(In(dense) + first, adds ? In(dense_residual) + first : nullptr, count,
                  MaskFrom(mask, first), Out(out) + first);
  });
  return out;
}

at::Tensor KeyedDropout(const at::Tensor& x, const at::Tensor& residual, simd::DropoutMask mask,
                        Path path) {
  return Differentiable(
      {x, residual}, [&](Tensors&) { return ApplyMask(x, residual, mask, path); },
      [=](const at::Tensor& gradient, const Tensors&) -> Tensors {
        return {ApplyMask(gradient, {}, mask, path), gradient};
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

at::Tensor AddDropout(const at::Tensor& residual, double weight, const at::Tensor& x, double rate,
                      RandomKey key, Path path) {
  CHECK(residual.sizes() == x.sizes());
  if (rate == 0) return residual.add(x, weight);
  return KeyedDropout(x, residual, MakeMask(x.numel(), rate, key, weight), path);
}

at::Tensor ActivateAndDrop(Activation activation, const at::Tensor& x, double rate, RandomKey key,
                           Path path) {
  const bool is_relu = activation == Activation::kRelu;
  if (!UsesVectorCode(path, x))
    return Dropout(is_relu ? at::relu(x) : at::silu(x), rate, key, path);
  const simd::DropoutMask mask = MakeMask(x.numel(), rate, key);
  const auto forward = [&](Tensors& saved) {
    const at::Tensor input = x.contiguous();
    at::Tensor out = at::empty_like(input);
    ForEachPart(x.numel(), kElementsInPart, [&](int64_t first, int64_t count) {
      simd::Activate(activation, In(input) + first, count, MaskFrom(mask, first), Out(out) + first);
    });
    saved = {is_relu ? out : input};
    return out;
  };
  const auto backward = [=](const at::Tensor& gradient, const Tensors& saved) -> Tensors {
    const at::Tensor given = gradient.contiguous();
    const at::Tensor out = at::empty_like(given);
    ForEachPart(out.numel(), kElementsInPart, [&](int64_t first, int64_t count) {
      const float* kept = In(saved[0]) + first;
      if (is_relu)
        return simd::ReluGradient(kept, In(given) + first, count, mask.scale, Out(out) + first);
      simd::SiluGradient(kept, In(given) + first, count, MaskFrom(mask, first), Out(out) + first);
    });
    return {out};
  };
  return Differentiable({x}, forward, backward);
}

}  // namespace lockstep::kernels
