// A row of attention's weights, and its gradient.
#include <cmath>

#include "kernels/simd/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/softmax.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lockstep::simd::HWY_NAMESPACE {

// Turns the scores into the numerators of their softmax, and returns 1 / its denominator.
HWY_INLINE Vector Exponentiate(const ScoreRow& row, float* scores) {
  Vector maxima = All(-INFINITY);
  ForEachVector(kFloats, row.size, [=, &maxima](int64_t i, size_t count) HWY_ATTR {
    const Vector bias = row.bias != nullptr ? Load(kFloats, row.bias + i, count) : All(0);
    const Vector score = hn::IfThenElse(
        hn::FirstN(kFloats, count),
        hn::MulAdd(hn::LoadU(kFloats, scores + i), All(row.scale), bias), All(-INFINITY));
    hn::StoreU(score, kFloats, scores + i);
    maxima = hn::Max(maxima, score);
  });
  const Vector maximum = hn::MaxOfLanes(kFloats, maxima);
  Vector sums = All(0);
  for (int64_t i = 0; i < row.size; i += kLanes) {
    const Vector power = ExpOfNegative(hn::Sub(hn::LoadU(kFloats, scores + i), maximum));
    hn::StoreU(power, kFloats, scores + i);
    sums = hn::Add(sums, power);
  }
  return All(1 / Total(sums));
}

void SoftmaxKernel(ScoreRow row, float* scores) {
  const Vector share = Exponentiate(row, scores);
  for (int64_t i = 0; i < row.size; i += kLanes) {
    const Vector weight = hn::Mul(hn::LoadU(kFloats, scores + i), share);
    hn::StoreU(Dropped(weight, i, row.mask), kFloats, scores + i);
  }
}

void SoftmaxGradientKernel(ScoreRow row, float* scores, float* gradient, float* bias_gradient) {
  const Vector share = Exponentiate(row, scores);
  Vector sums = All(0);
  ForEachVector(kFloats, row.size, [=, &sums](int64_t i, size_t count) HWY_ATTR {
    const Vector given = Dropped(Load(kFloats, gradient + i, count), i, row.mask);
    hn::StoreU(given, kFloats, gradient + i);
    sums = hn::MulAdd(given, hn::LoadU(kFloats, scores + i), sums);
  });
  const Vector expected = hn::Mul(All(Total(sums)), share);
  ForEachVector(kFloats, row.size, [=](int64_t i, size_t count) HWY_ATTR {
    const Vector weight = hn::Mul(hn::LoadU(kFloats, scores + i), share);
    const Vector of_score = hn::Mul(weight, hn::Sub(hn::LoadU(kFloats, gradient + i), expected));
    if (bias_gradient != nullptr) AddTo(of_score, bias_gradient + i, count);
    hn::StoreU(hn::Mul(of_score, All(row.scale)), kFloats, gradient + i);
    hn::StoreU(Dropped(weight, i, row.mask), kFloats, scores + i);
  });
}

}  // namespace lockstep::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep::simd {

void Softmax(ScoreRow row, float* scores) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(SoftmaxKernel)(row, scores);
}

void SoftmaxGradient(ScoreRow row, float* scores, float* gradient, float* bias_gradient) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(SoftmaxGradientKernel)(row, scores, gradient, bias_gradient);
}

}  // namespace lockstep::simd
#endif
