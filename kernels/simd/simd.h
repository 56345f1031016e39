// Vector kernels on plain arrays. Each picks its instruction set at run time, and gives the same
// bits at any alignment. Callers use the tensor functions of this package.
#pragma once

#include <cstdint>
#include <limits>

#include "kernels/arguments.h"
#include "kernels/simd/matrix.h"

namespace lockstep::simd {

// out = residual + (kept ? x * scale : 0). `residual` may be null. `size` is below 2^32.
void Dropout(const float* x, const float* residual, int64_t size, DropoutMask mask, float* out);

enum class Activation { kRelu, kSilu };

// Dropout of the activation of x, and the gradients of x. ReLU's needs only that output.
void Activate(Activation activation, const float* x, int64_t size, DropoutMask mask, float* out);
void ReluGradient(const float* out, const float* out_gradient, int64_t size, float scale,
                  float* gradient);
void SiluGradient(const float* x, const float* out_gradient, int64_t size, DropoutMask mask,
                  float* gradient);

// out = addend + a b. `a` has a column. The addend may be `out`.
void Multiply(Matrix a, Matrix b, Addend addend, OutMatrix out);
// Whether to prefer that to LibTorch's product on one thread.
bool OutrunsBlas(Matrix a, Matrix b);

// Converts bf16 to fp32.
void Widen(const uint16_t* x, int64_t size, float* out);

struct Norm {
  int64_t width;
  float epsilon;
  const float* weight;
  const float* bias;  // Null for RMSNorm, which does not centre either.
};

struct RowMoments {
  float mean;
  float scale;
};

void Normalize(Norm norm, const float* x, int64_t rows, RowMoments* moments, float* out);
// Adds to `parameter_gradients`, which has the weight's and then the bias's.
void NormGradients(Norm norm, const float* x, int64_t rows, const RowMoments* moments,
                   const float* out_gradient, float* gradient, float* parameter_gradients);

// A part of one query's scores. Its weights are Dropout(softmax(scale * scores + bias)).
struct ScoreRow {
  int64_t size;
  int64_t visible;  // The scores from here on have no weight.
  float scale;
  const float* bias;  // May be null.
  DropoutMask mask;
};

// The denominator of a softmax is sum * exp(maximum).
struct Denominator {
  float maximum = std::numeric_limits<float>::lowest();
  float sum = 0;
};

// Adds the scores to the denominator, and replaces them with their weights times its `sum`. Returns
// the factor that does the same for the results of the earlier parts.
float AddToSoftmax(ScoreRow row, Denominator& denominator, float* scores);
// Replaces the scores with their weights, and the weights' gradient with the scores'. It adds the
// bias's to `bias_gradient`, unless that is null. `expected` is the sum, over the whole row, of
// each weight times its gradient.
void SoftmaxGradient(ScoreRow row, Denominator denominator, float expected, float* scores,
                     float* gradient, float* bias_gradient);

// Inputs and outputs are [frame, channel], and the taps [tap, channel], centred on a frame.
struct ConvolutionShape {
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
