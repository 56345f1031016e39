// A row of attention's weights, and its gradient.
#include <algorithm>
#include <cmath>

#include "kernels/simd/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/softmax.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lockstep::simd::HWY_NAMESPACE {

HWY_INLINE Vector Score(const ScoreRow& row, const float* scores, int64_t i, size_t count) {
  const Vector bias = row.bias != nullptr ? Load(kFloats, row.bias + i, count) : All(0);
  const Vector score = hn::MulAdd(Load(kFloats, scores + i, count), All(row.scale), bias);
  return count == kLanes ? score
                         : hn::IfThenElse(hn::FirstN(kFloats, count), score, All(-INFINITY));
}

float AddToSoftmaxKernel(ScoreRow row, Denominator& denominator, float* scores) {
  Vector maxima = All(denominator.maximum);
  ForEachVector(kFloats, row.visible, [=, &maxima](int64_t i, size_t count) HWY_ATTR {
    maxima = hn::Max(maxima, Score(row, scores, i, count));
  });
  const Vector maximum = hn::MaxOfLanes(kFloats, maxima);
  Accumulator sums;
  ForEachVector(kFloats, row.visible, [=, &sums](int64_t i, size_t count) HWY_ATTR {
    const Vector power = ExpOfNegative(hn::Sub(Score(row, scores, i, count), maximum));
    sums.Add(power);
    Store(Dropped(power, i, row.mask), kFloats, scores + i, count);
  });
  std::fill(scores + row.visible, scores + row.size, 0);
  const float factor = hn::GetLane(ExpOfNegative(hn::Sub(All(denominator.maximum), maximum)));
  denominator = {hn::GetLane(maximum), denominator.sum * factor + sums.Total()};
  return factor;
}

void SoftmaxGradientKernel(ScoreRow row, Denominator denominator, float expected, float* scores,
                           float* gradient, float* bias_gradient) {
  const Vector share = All(1 / denominator.sum);
  ForEachVector(kFloats, row.visible, [=](int64_t i, size_t count) HWY_ATTR {
    const Vector weight = hn::Mul(
        ExpOfNegative(hn::Sub(Score(row, scores, i, count), All(denominator.maximum))), share);
    const Vector given = Dropped(Load(kFloats, gradient + i, count), i, row.mask);
    const Vector of_score = hn::Mul(weight, hn::Sub(given, All(expected)));
    if (bias_gradient != nullptr) AddTo(of_score, bias_gradient + i, count);
    Store(hn::Mul(of_score, All(row.scale)), kFloats, gradient + i, count);
    Store(Dropped(weight, i, row.mask), kFloats, scores + i, count);
  });
  std::fill(scores + row.visible, scores + row.size, 0);
  std::fill(gradient + row.visible, gradient + row.size, 0);
}

}  // namespace lockstep::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep::simd {

float AddToSoftmax(ScoreRow row, Denominator& denominator, float* scores) {
  HWY_EXPORT_T(Table, AddToSoftmaxKernel);
  return HWY_DYNAMIC_DISPATCH_T(Table)(row, denominator, scores);
}

void SoftmaxGradient(ScoreRow row, Denominator denominator, float expected, float* scores,
                     float* gradient, float* bias_gradient) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(SoftmaxGradientKernel)
  (row, denominator, expected, scores, gradient, bias_gradient);
}

}  // namespace lockstep::simd
#endif
