// Vector kernels on plain arrays. Each picks its instruction set at run time and gives the same
// bits on all of them, at any alignment. Callers use the tensor functions of this package.
#pragma once

#include <cstdint>

#include "kernels/arguments.h"

namespace lockstep::simd {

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

// out[b] is the sum of squares of block b, in fp64.
void BlockSquares(const int64_t* x, int64_t blocks, double* out);
void BlockSquares(const float* x, int64_t blocks, double* out);

// A block's weights decay if its entry in `decays` is set.
void AdamW(const int64_t* sums, int64_t blocks, AdamWFactors factors, const bool* decays,
           float* weights, float* mean, float* variance);
void AdamW(const float* sums, int64_t blocks, AdamWFactors factors, const bool* decays,
           float* weights, float* mean, float* variance);

}  // namespace lockstep::simd
