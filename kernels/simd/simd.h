// Vector kernels on plain arrays. Each picks its instruction set at run time. AVX2 and AVX-512 give
// the same bits, at any alignment. Callers use the tensor functions of this package.
#pragma once

#include <cstdint>
#include <limits>
#include <span>

#include "kernels/arguments.h"
#include "kernels/simd/matrix.h"

namespace lockstep::simd {

// out = residual + (kept ? x * scale : 0). `residual` may be null. `size` is below 2^32.
void Dropout(const float* x, const float* residual, int64_t size, DropoutMask mask, float* out);

enum class Activation { kRelu, kGelu, kGeluTanh, kSilu, kSigmoid };

// These give Dropout(activation(x) * gate).
struct ActivationInputs {
  Activation activation;
  const float* x;
  int64_t size;
  const float* gate = nullptr;
  DropoutMask mask = {.scale = 1};
};

void Activate(ActivationInputs in, float* out);
// Without a gate, `of_gate` is not used, and ReLU's gradient is the same if x is the output.
void ActivationGradients(ActivationInputs in, const float* out_gradient, float* of_x,
                         float* of_gate);

float Sum(const float* x, int64_t size);
float Dot(const float* x, const float* y, int64_t size);
// Writes a sum for each column. The columns must be neighbours in memory.
void SumOfRows(Matrix x, float* out);

// In the next three, `out` may be x. Log takes no number below 2^-126, and Probabilities takes
// log-probabilities.
void Log(const float* x, int64_t size, float* out);
void Probabilities(const float* x, int64_t size, float* out);
void LogSoftmax(const float* x, int64_t size, float* out);
void LogSoftmaxGradient(const float* out, const float* out_gradient, int64_t size, float* gradient);

// Returns the index of the first element above `limit`, or else `size`.
int64_t FirstAbove(const float* x, int64_t size, float limit);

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

// The attention of a few queries to the same keys, as in a decoder's step. It reads each key and
// each value once, for all heads.
struct FewQueries {
  Matrix queries;  // [query, head * channel]
  int64_t heads;
  int64_t group;                     // So many heads share their keys and values.
  std::span<const int64_t> offsets;  // Each key and its value lie so far from these two addresses.
  const float* keys;
  const float* values;
  float scale;
  // It may be null. It is that of the first head's first query, and each later query's starts one
  // element earlier.
  const float* bias;
  int64_t bias_stride;  // From one head's bias to the next.
};

void Attend(const FewQueries& attention, OutMatrix out);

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
