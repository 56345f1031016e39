#include "kernels/simd.h"

#include <algorithm>
#include <array>

// Highway includes this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace lockstep::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Calls body(index, count) for each whole vector of `tag`, then for what is left.
template <typename Tag, typename Body>
HWY_INLINE void ForEachVector(Tag tag, int64_t size, const Body& body) {
  const int64_t lanes = hn::Lanes(tag);
  int64_t i = 0;
  for (; i + lanes <= size; i += lanes) body(i, lanes);
  if (i < size) body(i, size - i);
}

// With a constant `count` the choice costs nothing, and whole vectors avoid masked moves.
template <typename Tag, typename T>
HWY_INLINE auto Load(Tag tag, const T* from, size_t count) {
  return count == hn::Lanes(tag) ? hn::LoadU(tag, from) : hn::LoadN(tag, from, count);
}

template <typename Tag, typename T>
HWY_INLINE void Store(hn::Vec<Tag> value, Tag tag, T* to, size_t count) {
  count == hn::Lanes(tag) ? hn::StoreU(value, tag, to) : hn::StoreN(value, tag, to, count);
}

template <typename Tag>
HWY_INLINE auto LoadDoubles(Tag doubles, const int64_t* from) {
  return hn::ConvertTo(doubles, hn::LoadU(hn::RebindToSigned<Tag>(), from));
}

template <typename Tag>
HWY_INLINE auto LoadDoubles(Tag doubles, const float* from) {
  return hn::PromoteTo(doubles, hn::LoadU(hn::Rebind<float, Tag>(), from));
}

void DropoutKernel(const float* x, const float* residual, int64_t size, DropoutMask mask,
                   float* out) {
  const hn::ScalableTag<float> floats;
  const hn::RebindToUnsigned<decltype(floats)> words;
  ForEachVector(floats, size, [=](int64_t i, size_t count) HWY_ATTR {
    auto hash = hn::Mul(hn::Iota(words, i), hn::Set(words, kHashMultipliers[0]));
    hash = hn::Add(hash, hn::Set(words, static_cast<uint32_t>(mask.key)));
    hash = hn::Mul(hn::Xor(hash, hn::ShiftRight<16>(hash)), hn::Set(words, kHashMultipliers[1]));
    hash = hn::Xor(hash, hn::Set(words, static_cast<uint32_t>(mask.key >> 32)));
    hash = hn::Mul(hn::Xor(hash, hn::ShiftRight<15>(hash)), hn::Set(words, kHashMultipliers[2]));
    const auto dropped = hn::Lt(hn::ShiftRight<8>(hash), hn::Set(words, mask.threshold));
    auto value =
        hn::IfThenZeroElse(hn::RebindMask(floats, dropped),
                           hn::Mul(Load(floats, x + i, count), hn::Set(floats, mask.scale)));
    if (residual != nullptr) value = hn::Add(value, Load(floats, residual + i, count));
    Store(value, floats, out + i, count);
  });
}

// Calls body(row, first_tap, end_tap) for each frame of each clip, with the taps inside the clip.
template <typename Body>
HWY_INLINE void ForEachFrame(ConvolutionShape shape, const Body& body) {
  const int64_t half = shape.taps / 2;
  for (int64_t clip = 0; clip < shape.clips; ++clip) {
    for (int64_t frame = 0; frame < shape.frames; ++frame) {
      body(clip * shape.frames + frame, std::max<int64_t>(0, half - frame),
           std::min(shape.taps, shape.frames + half - frame));
    }
  }
}

void DepthwiseKernel(const float* x, const float* taps, ConvolutionShape shape, float* out) {
  const hn::ScalableTag<float> floats;
  const int64_t width = shape.channels;
  ForEachFrame(shape, [=](int64_t row, int64_t first_tap, int64_t end_tap) HWY_ATTR {
    ForEachVector(floats, width, [=](int64_t i, size_t count) HWY_ATTR {
      auto sum = hn::Zero(floats);
      for (int64_t tap = first_tap; tap < end_tap; ++tap) {
        const auto input = Load(floats, x + (row + tap - shape.taps / 2) * width + i, count);
        sum = hn::Add(sum, hn::Mul(input, Load(floats, taps + tap * width + i, count)));
      }
      Store(sum, floats, out + row * width + i, count);
    });
  });
}

void AddDepthwiseTapGradientsKernel(const float* x, const float* out_gradient,
                                    ConvolutionShape shape, float* tap_gradients) {
  const hn::ScalableTag<float> floats;
  const int64_t width = shape.channels;
  ForEachFrame(shape, [=](int64_t row, int64_t first_tap, int64_t end_tap) HWY_ATTR {
    ForEachVector(floats, width, [=](int64_t i, size_t count) HWY_ATTR {
      const auto gradient = Load(floats, out_gradient + row * width + i, count);
      for (int64_t tap = first_tap; tap < end_tap; ++tap) {
        const auto input = Load(floats, x + (row + tap - shape.taps / 2) * width + i, count);
        float* sum = tap_gradients + tap * width + i;
        Store(hn::Add(Load(floats, sum, count), hn::Mul(input, gradient)), floats, sum, count);
      }
    });
  });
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

void Dropout(const float* x, const float* residual, int64_t size, DropoutMask mask, float* out) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(DropoutKernel)(x, residual, size, mask, out);
}

void Depthwise(const float* x, const float* taps, ConvolutionShape shape, float* out) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(DepthwiseKernel)(x, taps, shape, out);
}

void AddDepthwiseTapGradients(const float* x, const float* out_gradient, ConvolutionShape shape,
                              float* tap_gradients) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(AddDepthwiseTapGradientsKernel)(x, out_gradient, shape,
                                                                    tap_gradients);
}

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
