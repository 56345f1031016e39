// Activations, gates and dropout.
#include <array>
#include <numbers>
#include <utility>

#include "kernels/simd/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/activations.cc"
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

// A function at one point. The compiler drops the work for the field that is not read.
struct Point {
  Vector value;
  Vector slope;
};

HWY_INLINE Point Sigmoid(Vector x) {
  const Vector power = ExpOfNegative(hn::Neg(hn::Abs(x)));
  const Vector larger = All(1) / (All(1) + power);
  const Vector smaller = power * larger;
  return {hn::IfThenElse(hn::Lt(x, All(0)), smaller, larger), smaller * larger};
}

// Returns the standard normal distribution at x, to within 1e-7, and its density.
HWY_INLINE Point Normal(Vector x) {
  const Vector size = hn::Abs(x);
  // This is a minimax fit to the logarithm of the tail, up to a size of 6.
  const Vector logarithm = Polynomial(
      size, {-std::numbers::ln2_v<float>, -0.79788536F, -0.31830007F, -3.6377396e-2F, 4.866406e-3F,
             -5.3871012e-5F, -1.5937493e-4F, 3.9468945e-5F, -4.4599255e-6F, 2.0351958e-7F});
  const Vector tail = hn::IfThenZeroElse(hn::Gt(size, All(6)), ExpOfNegative(logarithm));
  constexpr float kPeak = std::numbers::inv_sqrtpi / std::numbers::sqrt2;
  return {hn::IfThenElse(hn::Lt(x, All(0)), tail, All(1) - tail),
          All(kPeak) * ExpOfNegative(All(-0.5F) * x * x)};
}

// This is GELU's approximation of that distribution, by a hyperbolic tangent.
HWY_INLINE Point NearlyNormal(Vector x) {
  constexpr double kLinear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  constexpr double kCubic = 0.044715 * kLinear;
  const Point gate = Sigmoid(x * hn::MulAdd(x * x, All(kCubic), All(kLinear)));
  return {gate.value, gate.slope * hn::MulAdd(x * x, All(3 * kCubic), All(kLinear))};
}

HWY_INLINE Point TimesInput(Vector x, Point gate) {
  return {x * gate.value, hn::MulAdd(x, gate.slope, gate.value)};
}

template <Activation kActivation>
HWY_INLINE Point At(Vector x) {
  using enum Activation;
  if constexpr (kActivation == kGelu) return TimesInput(x, Normal(x));
  if constexpr (kActivation == kGeluTanh) return TimesInput(x, NearlyNormal(x));
  if constexpr (kActivation == kSilu) return TimesInput(x, Sigmoid(x));
  if constexpr (kActivation == kSigmoid) return Sigmoid(x);
  return {hn::IfThenZeroElse(hn::Lt(x, All(0)), x), hn::IfThenZeroElse(hn::Le(x, All(0)), All(1))};
}

template <Activation kActivation>
void Forward(ActivationInputs in, float* out) {
  ForEachVector(kFloats, in.size, [=](int64_t i, size_t count) HWY_ATTR {
    Vector value = At<kActivation>(Load(kFloats, in.x + i, count)).value;
    if (in.gate != nullptr) value = value * Load(kFloats, in.gate + i, count);
    Store(Dropped(value, i, in.mask), kFloats, out + i, count);
  });
}

template <Activation kActivation>
void Backward(ActivationInputs in, const float* out_gradient, float* of_x, float* of_gate) {
  ForEachVector(kFloats, in.size, [=](int64_t i, size_t count) HWY_ATTR {
    const Point point = At<kActivation>(Load(kFloats, in.x + i, count));
    Vector given = Dropped(Load(kFloats, out_gradient + i, count), i, in.mask);
    if (in.gate != nullptr) {
      Store(given * point.value, kFloats, of_gate + i, count);
      given = given * Load(kFloats, in.gate + i, count);
    }
    Store(given * point.slope, kFloats, of_x + i, count);
  });
}

// There is a pair of functions for each activation.
constexpr auto kPasses = []<int... kKinds>(std::integer_sequence<int, kKinds...>) {
  return std::array{std::pair(Forward<Activation{kKinds}>, Backward<Activation{kKinds}>)...};
}(std::make_integer_sequence<int, static_cast<int>(Activation::kSigmoid) + 1>());

void ActivateKernel(ActivationInputs in, float* out) {
  kPasses[static_cast<int>(in.activation)].first(in, out);
}

void ActivationGradientsKernel(ActivationInputs in, const float* out_gradient, float* of_x,
                               float* of_gate) {
  kPasses[static_cast<int>(in.activation)].second(in, out_gradient, of_x, of_gate);
}

}  // namespace lockstep::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep::simd {

void Dropout(const float* x, const float* residual, int64_t size, DropoutMask mask, float* out) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(DropoutKernel)(x, residual, size, mask, out);
}

void Activate(ActivationInputs in, float* out) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(ActivateKernel)(in, out);
}

void ActivationGradients(ActivationInputs in, const float* out_gradient, float* of_x,
                         float* of_gate) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(ActivationGradientsKernel)(in, out_gradient, of_x, of_gate);
}

}  // namespace lockstep::simd
#endif
