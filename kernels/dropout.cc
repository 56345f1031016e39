#include "kernels/dropout.h"

#include <cmath>

#include "kernels/device/element_work.h"
#include "kernels/device/launch.h"
#include "kernels/runtime/cpu.h"
#include "kernels/runtime/differentiable.h"

namespace lockstep::kernels {
namespace {

using device::FloatsOf;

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
  ForEachPart(x.numel(), kElementsInPart, [&](int64_t first, int64_t count) {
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

// Returns the output, or with `given` the gradient. Both tensors are contiguous.
at::Tensor Activate(Activation activation, const at::Tensor& x, const at::Tensor& given,
                    simd::DropoutMask mask, Path path) {
  const bool is_relu = activation == Activation::kRelu;
  at::Tensor out = at::empty_like(x);
  if (UsesDeviceCode(path, x)) {
    device::Launch(
        device::Activate{FloatsOf(x), FloatsOf(given), FloatsOf(out), x.numel(), mask, is_relu},
        device::ElementGroups(x.numel()), x.device(), path);
    return out;
  }
  ForEachPart(x.numel(), kElementsInPart, [&](int64_t first, int64_t count) {
    const float* input = In(x) + first;
    if (!given.defined())
      return simd::Activate(activation, input, count, MaskFrom(mask, first), Out(out) + first);
    if (is_relu)
      return simd::ReluGradient(input, In(given) + first, count, mask.scale, Out(out) + first);
    simd::SiluGradient(input, In(given) + first, count, MaskFrom(mask, first), Out(out) + first);
  });
  return out;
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
  if (!UsesVectorCode(path, x) && !UsesDeviceCode(path, x))
    return Dropout(is_relu ? at::relu(x) : at::silu(x), rate, key, path);
  const simd::DropoutMask mask = MakeMask(x.numel(), rate, key);
  const auto forward = [&](Tensors& saved) {
    const at::Tensor input = x.contiguous();
    at::Tensor out = Activate(activation, input, {}, mask, path);
    saved = {is_relu ? out : input};
    return out;
  };
  const auto backward = [=](const at::Tensor& gradient, const Tensors& saved) {
    return Tensors{Activate(activation, saved[0], gradient.contiguous(), mask, path)};
  };
  return Differentiable({x}, forward, backward);
}

at::Tensor GatedSilu(const at::Tensor& x, const at::Tensor& gate) {
  const auto forward = [&](Tensors& saved) {
    saved = {x, gate};
    return at::silu(x).mul_(gate);
  };
  return Differentiable({x, gate}, forward, [](const at::Tensor& given, const Tensors& saved) {
    return Tensors{at::silu_backward(given * saved[1], saved[0]), at::silu(saved[0]).mul_(given)};
  });
}

}  // namespace lockstep::kernels
