// Work that treats each element alike: dropout, activations and rotary positions.
#pragma once

#include "kernels/arguments.h"
#include "kernels/device/math.h"
#include "kernels/device/work.h"

namespace lockstep::device {

// Returns the value of element i after dropout, with the bits of kernels/simd/simd.h.
inline float Dropped(float value, int64_t i, const simd::DropoutMask& mask) {
  auto hash = static_cast<uint32_t>(i * simd::kHashMultipliers[0] + mask.key);
  hash = (hash ^ (hash >> 16)) * simd::kHashMultipliers[1];
  hash ^= static_cast<uint32_t>(mask.key >> 32);
  hash = (hash ^ (hash >> 15)) * simd::kHashMultipliers[2];
  return hash >> 8 < mask.threshold ? 0 : value * mask.scale;
}

struct Dropout {
  static constexpr const char* kName = "Dropout";

  void operator()(int64_t group, const auto& lane) const {
    ShareElements(lane, group, size, [&](int64_t i) {
      const float kept = Dropped(x.Load(i), i, mask);
      out.Store(i, residual.data != nullptr ? kept + residual.Load(i) : kept);
    });
  }

  Floats x;
  Floats residual;  // May be null.
  Floats out;
  int64_t size;
  simd::DropoutMask mask;
};

// Dropout after ReLU or SiLU. With `given`, the gradient of that output, it writes x's gradient.
// ReLU's gradient is the same if `x` is the output.
struct Activate {
  static constexpr const char* kName = "Activate";

  void operator()(int64_t group, const auto& lane) const {
    ShareElements(lane, group, size, [&](int64_t i) {
      const float input = x.Load(i);
      out.Store(i, Dropped(given.data != nullptr ? Gradient(input, given.Load(i)) : Output(input),
                           i, mask));
    });
  }

  static float Sigmoid(float input) { return 1 / (1 + Exp(-input)); }

  float Output(float input) const {
    if (is_relu != 0) return input < 0 ? 0 : input;
    return input * Sigmoid(input);
  }

  float Gradient(float input, float of_output) const {
    if (is_relu != 0) return input <= 0 ? 0 : of_output;
    const float gate = Sigmoid(input);
    return gate * (1 + input * (1 - gate)) * of_output;
  }

  Floats x;
  Floats given;
  Floats out;
  int64_t size;
  simd::DropoutMask mask;
  int64_t is_relu;
};

// Turns each pair of columns of a matrix by its own angle. A pair's columns are `gap` apart.
struct Rotate {
  static constexpr const char* kName = "Rotate";

  void operator()(int64_t group, const auto& lane) const {
    lane.ShareRows(group, rows, [&](int64_t row, const auto& team) {
      ShareGrid(team, columns / (2 * gap), gap, [&](int64_t run, int64_t in_run) {
        const int64_t pair = run * gap + in_run;
        const int64_t column = pair + run * gap;
        const int64_t from = row * x_stride + column;
        const int64_t to = row * columns + column;
        const float* turn = turns + row * columns + 2 * pair;
        const float cosine = turn[0];
        const float sine = backwards != 0 ? -turn[1] : turn[1];
        const float first = x.Load(from);
        const float second = x.Load(from + gap);
        out.Store(to, first * cosine - second * sine);
        out.Store(to + gap, first * sine + second * cosine);
      });
    });
  }

  Floats x;
  int64_t x_stride;
  const float* turns;  // A cosine and a sine for each pair.
  Floats out;
  int64_t rows;
  int64_t columns;
  int64_t gap;
  int64_t backwards;
};

}  // namespace lockstep::device
