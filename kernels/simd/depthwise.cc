// The depthwise convolution, with channels last.
#include <algorithm>

#include "kernels/simd/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/depthwise.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lockstep::simd::HWY_NAMESPACE {

// Calls body(frame, first_tap, end_tap) for each frame, with the taps inside the clip.
template <typename Body>
HWY_INLINE void ForEachFrame(ConvolutionShape shape, const Body& body) {
  const int64_t half = shape.taps / 2;
  for (int64_t frame = 0; frame < shape.frames; ++frame) {
    body(frame, std::max<int64_t>(0, half - frame),
         std::min(shape.taps, shape.frames + half - frame));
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

}  // namespace lockstep::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep::simd {

void Depthwise(const float* x, const float* taps, ConvolutionShape shape, float* out) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(DepthwiseKernel)(x, taps, shape, out);
}

void AddDepthwiseTapGradients(const float* x, const float* out_gradient, ConvolutionShape shape,
                              float* tap_gradients) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(AddDepthwiseTapGradientsKernel)(x, out_gradient, shape,
                                                                    tap_gradients);
}

}  // namespace lockstep::simd
#endif
