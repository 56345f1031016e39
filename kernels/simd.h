// Vector kernels on plain arrays. Each picks its instruction set at run time and gives the same
// bits on all of them, at any alignment. Callers use the tensor functions of this package.
#pragma once

#include <cstdint>

namespace lockstep::simd {

// Element i is kept if the top 24 bits of Hash(key, i) reach `threshold`.
struct DropoutMask {
  uint64_t key;
  uint32_t threshold;
  float scale;  // Of the kept elements.
};

// The hash's multipliers. The last two are from Chris Wellons's hash prospector. All are below
// 2^31, so that the ATen path can multiply in int64.
inline constexpr uint32_t kHashMultipliers[] = {0x61c88647, 0x21f0aaad, 0x735a2d97};

// out = residual + (kept ? x * scale : 0). `residual` may be null. `size` is below 2^32.
void Dropout(const float* x, const float* residual, int64_t size, DropoutMask mask, float* out);

// Inputs and outputs are [clip, frame, channel], and the taps [tap, channel], centred on a frame.
struct ConvolutionShape {
  int64_t clips;
  int64_t frames;
  int64_t channels;
  int64_t taps;
};

void Depthwise(const float* x, const float* taps, ConvolutionShape shape, float* out);
void AddDepthwiseTapGradients(const float* x, const float* out_gradient, ConvolutionShape shape,
                              float* tap_gradients);

// Adds round(x * scale), ties to even, to `sums`, or stores it if `overwrite`. A product that is
// not below `limit` in magnitude counts as 0 and makes the result false.
bool AddAsIntegers(const float* x, int64_t size, float scale, float limit, bool overwrite,
                   int64_t* sums);

inline constexpr int64_t kBlockSize = 256;
// A block's element i goes to partial sum i % kPartialSums; those are then added in order.
inline constexpr int64_t kPartialSums = 8;

// out[b] is the sum of squares of block b, in fp64.
void BlockSquares(const int64_t* x, int64_t blocks, double* out);
void BlockSquares(const float* x, int64_t blocks, double* out);

// One step of AdamW, with everything that does not vary by element worked out.
struct AdamWFactors {
  double gradient_scale;  // From a summed value to the clipped gradient.
  float beta1;
  float beta2;
  float one_minus_beta1;
  float one_minus_beta2;
  float epsilon;
  float decay;                    // 1 - learning_rate * weight_decay
  float step_size;                // learning_rate / (1 - beta1^t)
  float inverse_root_correction;  // 1 / sqrt(1 - beta2^t)
};

void AdamW(const int64_t* sums, int64_t blocks, AdamWFactors factors, float* weights, float* mean,
           float* variance);
void AdamW(const float* sums, int64_t blocks, AdamWFactors factors, float* weights, float* mean,
           float* variance);

}  // namespace lockstep::simd
