// Logarithms, and the probabilities of tokens.
#include <cmath>
#include <numbers>

#include "base/portable_math.h"
#include "kernels/simd/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/probabilities.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lockstep::simd::HWY_NAMESPACE {

// With x = 2^n m, where m is near 1, it is n ln(2) + 2 atanh((m - 1) / (m + 1)).
void LogKernel(const float* x, int64_t size, float* out) {
  const hn::RebindToSigned<Floats> integers;
  ForEachVector(kFloats, size, [=](int64_t i, size_t count) HWY_ATTR {
    const Vector value = Load(kFloats, x + i, count);
    const auto bits = hn::BitCast(integers, value);
    const auto root_of_half = hn::BitCast(integers, All(std::numbers::sqrt2_v<float> / 2));
    const auto n = hn::ShiftRight<23>(bits - root_of_half);
    const Vector m = hn::BitCast(kFloats, bits - hn::ShiftLeft<23>(n));
    const Vector ratio = (m - All(1)) / (m + All(1));
    Vector series = All(2.F / 9);
#pragma unroll
    for (const float odd : {7, 5, 3, 1}) series = hn::MulAdd(series, ratio * ratio, All(2 / odd));
    const Vector logarithm =
        hn::MulAdd(hn::ConvertTo(kFloats, n), All(std::numbers::ln2_v<float>), series * ratio);
    Store(hn::IfThenElse(hn::IsFinite(value), logarithm, value), kFloats, out + i, count);
  });
}

void ProbabilitiesKernel(const float* x, int64_t size, float* out) {
  ForEachVector(kFloats, size, [=](int64_t i, size_t count) HWY_ATTR {
    Store(ExpOfNegative(Load(kFloats, x + i, count)), kFloats, out + i, count);
  });
}

HWY_INLINE Vector LoadScores(const float* x, size_t count) {
  return count == kLanes ? hn::LoadU(kFloats, x) : hn::LoadNOr(All(-INFINITY), kFloats, x, count);
}

void LogSoftmaxKernel(const float* x, int64_t size, float* out) {
  Vector maxima = All(-INFINITY);
  ForEachVector(kFloats, size, [&](int64_t i, size_t count) HWY_ATTR {
    maxima = hn::Max(maxima, LoadScores(x + i, count));
  });
  const Vector maximum = hn::MaxOfLanes(kFloats, maxima);
  Accumulator sums;
  ForEachVector(kFloats, size, [&](int64_t i, size_t count) HWY_ATTR {
    sums.Add(ExpOfNegative(LoadScores(x + i, count) - maximum));
  });
  const Vector excess = All(static_cast<float>(portable::Log(sums.Total())));
  ForEachVector(kFloats, size, [=](int64_t i, size_t count) HWY_ATTR {
    Store(Load(kFloats, x + i, count) - maximum - excess, kFloats, out + i, count);
  });
}

void LogSoftmaxGradientKernel(const float* out, const float* out_gradient, int64_t size,
                              float* gradient) {
  const Vector total = All(Sum(out_gradient, size));
  ForEachVector(kFloats, size, [=](int64_t i, size_t count) HWY_ATTR {
    Store(hn::NegMulAdd(ExpOfNegative(Load(kFloats, out + i, count)), total,
                        Load(kFloats, out_gradient + i, count)),
          kFloats, gradient + i, count);
  });
}

int64_t FirstAboveKernel(const float* x, int64_t size, float limit) {
  int64_t i = 0;
  while (i + kLanes <= size && hn::AllFalse(kFloats, hn::LoadU(kFloats, x + i) > All(limit)))
    i += kLanes;
  while (i < size && !(x[i] > limit)) ++i;
  return i;
}

}  // namespace lockstep::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep::simd {

void Log(const float* x, int64_t size, float* out) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(LogKernel)(x, size, out);
}

void Probabilities(const float* x, int64_t size, float* out) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(ProbabilitiesKernel)(x, size, out);
}

void LogSoftmax(const float* x, int64_t size, float* out) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(LogSoftmaxKernel)(x, size, out);
}

void LogSoftmaxGradient(const float* out, const float* out_gradient, int64_t size,
                        float* gradient) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(LogSoftmaxGradientKernel)(out, out_gradient, size, gradient);
}

int64_t FirstAbove(const float* x, int64_t size, float limit) {
  HWY_EXPORT_T(Table, FirstAboveKernel);
  return HWY_DYNAMIC_DISPATCH_T(Table)(x, size, limit);
}

}  // namespace lockstep::simd
#endif
