// Dropout, alone and after an activation.

#include "kernels/simd/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/dropout.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lockstep::simd::HWY_NAMESPACE {

void DropoutKernel(const float* x, const float* residual, int64_t size, DropoutMask mask,
                   float* out) {
  ForEachVector(kFloats, size, [=](int64_t i, size_t count) HWY_ATTR {
    Vector value = Dropped(Load(kFloats, x + i, count), i, mask);
    if (residual != nullptr) value = hn::Add(value, Load(kFloats, residual + i, count));
    Store(value, kFloats, out + i, count);
  });
}

HWY_INLINE Vector Sigmoid(Vector x) {
  const Vector power = hn::Exp(kFloats, hn::Clamp(hn::Neg(x), All(-50), All(50)));
  return hn::Div(All(1), hn::Add(All(1), power));
}

void ActivateKernel(Activation activation, const float* x, int64_t size, DropoutMask mask,
                    float* out) {
  const auto apply = [=](const auto& function) HWY_ATTR {
    ForEachVector(kFloats, size, [=](int64_t i, size_t count) HWY_ATTR {
      Store(Dropped(function(Load(kFloats, x + i, count)), i, mask), kFloats, out + i, count);
    });
  };
  if (activation == Activation::kRelu) {
    apply([](Vector input) HWY_ATTR { return hn::IfThenZeroElse(hn::Lt(input, All(0)), input); });
  } else {
    apply([](Vector input) HWY_ATTR { return hn::Mul(input, Sigmoid(input)); });
  }
}

void ReluGradientKernel(const float* out, const float* out_gradient, int64_t size, float scale,
                        float* gradient) {
  ForEachVector(kFloats, size, [=](int64_t i, size_t count) HWY_ATTR {
    const Vector scaled = hn::Mul(Load(kFloats, out_gradient + i, count), All(scale));
    Store(hn::IfThenZeroElse(hn::Le(Load(kFloats, out + i, count), All(0)), scaled), kFloats,
          gradient + i, count);
  });
}

void SiluGradientKernel(const float* x, const float* out_gradient, int64_t size, DropoutMask mask,
                        float* gradient) {
  ForEachVector(kFloats, size, [=](int64_t i, size_t count) HWY_ATTR {
    const Vector input = Load(kFloats, x + i, count);
    const Vector gate = Sigmoid(input);
    const Vector slope = hn::Mul(gate, hn::MulAdd(input, hn::Sub(All(1), gate), All(1)));
    Store(hn::Mul(slope, Dropped(Load(kFloats, out_gradient + i, count), i, mask)), kFloats,
          gradient + i, count);
  });
}

}  // namespace lockstep::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep::simd {

void Dropout(const float* x, const float* residual, int64_t size, DropoutMask mask, float* out) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(DropoutKernel)(x, residual, size, mask, out);
}

void Activate(Activation activation, const float* x, int64_t size, DropoutMask mask, float* out) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(ActivateKernel)(activation, x, size, mask, out);
}

void ReluGradient(const float* out, const float* out_gradient, int64_t size, float scale,
                  float* gradient) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(ReluGradientKernel)(out, out_gradient, size, scale, gradient);
}

void SiluGradient(const float* x, const float* out_gradient, int64_t size, DropoutMask mask,
                  float* gradient) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(SiluGradientKernel)(x, out_gradient, size, mask, gradient);
}

}  // namespace lockstep::simd
#endif
