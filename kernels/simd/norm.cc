// LayerNorm and RMSNorm.
#include <cmath>

#include "kernels/simd/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/norm.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lockstep::simd::HWY_NAMESPACE {

void NormalizeKernel(Norm norm, const float* x, int64_t rows, RowMoments* moments, float* out) {
  const int64_t width = norm.width;
  for (int64_t row = 0; row < rows; ++row, x += width, out += width) {
    Accumulator sums;
    if (norm.bias != nullptr) {
      ForEachVector(kFloats, width, [&](int64_t i, size_t count) HWY_ATTR {
        sums.Add(Load(kFloats, x + i, count));
      });
    }
    const float mean = sums.Total() / width;
    Accumulator squares;
    ForEachVector(kFloats, width, [&](int64_t i, size_t count) HWY_ATTR {
      const Vector centred = hn::IfThenElseZero(hn::FirstN(kFloats, count),
                                                hn::Sub(Load(kFloats, x + i, count), All(mean)));
      squares.AddProduct(centred, centred);
    });
    const float scale = 1 / std::sqrt(squares.Total() / width + norm.epsilon);
    moments[row] = {mean, scale};
    ForEachVector(kFloats, width, [=](int64_t i, size_t count) HWY_ATTR {
      const Vector normed = hn::Mul(hn::Sub(Load(kFloats, x + i, count), All(mean)), All(scale));
      const Vector bias = norm.bias != nullptr ? Load(kFloats, norm.bias + i, count) : All(0);
      Store(hn::MulAdd(normed, Load(kFloats, norm.weight + i, count), bias), kFloats, out + i,
            count);
    });
  }
}

void NormGradientsKernel(Norm norm, const float* x, int64_t rows, const RowMoments* moments,
                         const float* out_gradient, float* gradient, float* parameter_gradients) {
  const int64_t width = norm.width;
  for (int64_t row = 0; row < rows; ++row, x += width, out_gradient += width, gradient += width) {
    const Vector mean = All(moments[row].mean);
    const Vector scale = All(moments[row].scale);
    Accumulator sums;
    Accumulator moment_sums;
    ForEachVector(kFloats, width, [&](int64_t i, size_t count) HWY_ATTR {
      const Vector given = Load(kFloats, out_gradient + i, count);
      const Vector of_weight =
          hn::Mul(given, hn::Mul(hn::Sub(Load(kFloats, x + i, count), mean), scale));
      const Vector weight = Load(kFloats, norm.weight + i, count);
      sums.AddProduct(given, weight);
      moment_sums.AddProduct(of_weight, weight);
      AddTo(of_weight, parameter_gradients + i, count);
      AddTo(given, parameter_gradients + width + i, count);
    });
    const Vector shift = All(norm.bias != nullptr ? sums.Total() / width : 0);
    const Vector slope = All(moment_sums.Total() / width * moments[row].scale);
    ForEachVector(kFloats, width, [=](int64_t i, size_t count) HWY_ATTR {
      const Vector direct = hn::MulSub(Load(kFloats, out_gradient + i, count),
                                       Load(kFloats, norm.weight + i, count), shift);
      const Vector centred = hn::Sub(Load(kFloats, x + i, count), mean);
      Store(hn::Mul(hn::NegMulAdd(centred, slope, direct), scale), kFloats, gradient + i, count);
    });
  }
}

}  // namespace lockstep::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep::simd {

void Normalize(Norm norm, const float* x, int64_t rows, RowMoments* moments, float* out) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(NormalizeKernel)(norm, x, rows, moments, out);
}

void NormGradients(Norm norm, const float* x, int64_t rows, const RowMoments* moments,
                   const float* out_gradient, float* gradient, float* parameter_gradients) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(NormGradientsKernel)(norm, x, rows, moments, out_gradient,
                                                         gradient, parameter_gradients);
}

}  // namespace lockstep::simd
#endif
