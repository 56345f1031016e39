// The integer sum, the norm and the update.
#include <array>

#include "kernels/simd/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/step.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lockstep::simd::HWY_NAMESPACE {

template <typename Tag>
HWY_INLINE auto LoadDoubles(Tag doubles, const int64_t* from) {
  return hn::ConvertTo(doubles, hn::LoadU(hn::RebindToSigned<Tag>(), from));
}

template <typename Tag>
HWY_INLINE auto LoadDoubles(Tag doubles, const float* from) {
  return hn::PromoteTo(doubles, hn::LoadU(hn::Rebind<float, Tag>(), from));
}

bool AddAsIntegersKernel(const float* x, int64_t size, float scale, float limit, bool overwrite,
                         int64_t* sums) {
  const hn::ScalableTag<int64_t> integers;
  const hn::Rebind<float, decltype(integers)> floats;
  auto all_fit = hn::FirstN(floats, hn::Lanes(floats));
  ForEachVector(integers, size, [=, &all_fit](int64_t i, size_t count) HWY_ATTR {
    const auto scaled = hn::Mul(Load(floats, x + i, count), hn::Set(floats, scale));
    const auto fits = hn::Lt(hn::Abs(scaled), hn::Set(floats, limit));
    all_fit = hn::And(all_fit, fits);
    auto sum = hn::PromoteInRangeTo(integers, hn::Round(hn::IfThenElseZero(fits, scaled)));
    if (!overwrite) sum = hn::Add(sum, Load(integers, sums + i, count));
    Store(sum, integers, sums + i, count);
  });
  return hn::AllTrue(floats, all_fit);
}

template <typename Sum>
void BlockSquaresKernel(const Sum* x, int64_t blocks, double* out) {
  const hn::CappedTag<double, kPartialSums> doubles;
  for (int64_t block = 0; block < blocks; ++block, x += kBlockSize) {
    std::array<double, kPartialSums> partial_sums;
    for (size_t lane = 0; lane < kPartialSums; lane += hn::Lanes(doubles)) {
      auto sum = hn::Zero(doubles);
      for (size_t i = lane; i < kBlockSize; i += kPartialSums) {
        const auto value = LoadDoubles(doubles, x + i);
        sum = hn::Add(sum, hn::Mul(value, value));
      }
      hn::StoreU(sum, doubles, &partial_sums[lane]);
    }
    out[block] = 0;
    for (const double sum : partial_sums) out[block] += sum;
  }
}

template <typename Sum>
void AdamWKernel(const Sum* sums, int64_t blocks, AdamWFactors factors, const bool* decays,
                 float* weights, float* mean, float* variance) {
  const hn::ScalableTag<double> doubles;
  const hn::Rebind<float, decltype(doubles)> narrow;
  const hn::ScalableTag<float> floats;
  const auto times = [=](auto vector, float factor)
                         HWY_ATTR { return hn::Mul(vector, hn::Set(floats, factor)); };
  std::array<float, kBlockSize> gradients;
  for (int64_t start = 0; start < blocks * kBlockSize; start += kBlockSize) {
    for (size_t i = 0; i < kBlockSize; i += hn::Lanes(doubles)) {
      const auto sum = LoadDoubles(doubles, sums + start + i);
      const auto gradient = hn::Mul(sum, hn::Set(doubles, factors.gradient_scale));
      hn::StoreU(hn::DemoteTo(narrow, gradient), narrow, &gradients[i]);
    }
    const float decay = decays[start / kBlockSize] ? factors.decay : 1;
    for (size_t i = 0; i < kBlockSize; i += hn::Lanes(floats)) {
      const int64_t at = start + i;
      const auto g = hn::LoadU(floats, &gradients[i]);
      const auto m = hn::Add(times(hn::LoadU(floats, mean + at), factors.beta1),
                             times(g, factors.one_minus_beta1));
      const auto v = hn::Add(times(hn::LoadU(floats, variance + at), factors.beta2),
                             times(hn::Mul(g, g), factors.one_minus_beta2));
      const auto root = hn::Add(times(hn::Sqrt(v), factors.inverse_root_correction),
                                hn::Set(floats, factors.epsilon));
      const auto w = hn::Sub(times(hn::LoadU(floats, weights + at), decay),
                             times(hn::Div(m, root), factors.step_size));
      hn::StoreU(m, floats, mean + at);
      hn::StoreU(v, floats, variance + at);
      hn::StoreU(w, floats, weights + at);
    }
  }
}

}  // namespace lockstep::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep::simd {

bool AddAsIntegers(const float* x, int64_t size, float scale, float limit, bool overwrite,
                   int64_t* sums) {
  HWY_EXPORT_T(Table, AddAsIntegersKernel);
  return HWY_DYNAMIC_DISPATCH_T(Table)(x, size, scale, limit, overwrite, sums);
}

void BlockSquares(const int64_t* x, int64_t blocks, double* out) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(BlockSquaresKernel<int64_t>)(x, blocks, out);
}

void BlockSquares(const float* x, int64_t blocks, double* out) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(BlockSquaresKernel<float>)(x, blocks, out);
}

void AdamW(const int64_t* sums, int64_t blocks, AdamWFactors factors, const bool* decays,
           float* weights, float* mean, float* variance) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(AdamWKernel<int64_t>)(sums, blocks, factors, decays, weights,
                                                          mean, variance);
}

void AdamW(const float* sums, int64_t blocks, AdamWFactors factors, const bool* decays,
           float* weights, float* mean, float* variance) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(AdamWKernel<float>)(sums, blocks, factors, decays, weights,
                                                        mean, variance);
}

}  // namespace lockstep::simd
#endif
