// The integer sum, the norm and AdamW, with the bits of their twins in kernels/simd/simd.h.
#pragma once

#include "kernels/arguments.h"
#include "kernels/device/work.h"

namespace lockstep::device {

using simd::kBlockSize;

// Of several gradients at once.
struct AddAsIntegers {
  static constexpr const char* kName = "AddAsIntegers";
  // A kernel's arguments have at most 4 KiB.
  static constexpr int kMaxParts = 120;

  struct Part {
    const float* gradient;
    int64_t* sums;
    int64_t size;
    int32_t first_group;
    int32_t overwrite;
  };

  void operator()(int64_t group, const auto& lane) const {
    int index = 0;
    for (int stride = 64; stride > 0; stride /= 2) {
      if (index + stride < count && parts[index + stride].first_group <= group) index += stride;
    }
    const Part part = parts[index];
    ShareElements(lane, group - part.first_group, part.size, [&](int64_t i) {
      const float scaled = part.gradient[i] * scale;
      const bool fits = __builtin_fabsf(scaled) < limit;
      if (!fits) __atomic_store_n(overflow, 1, __ATOMIC_RELAXED);
      const auto value = static_cast<int64_t>(__builtin_rintf(fits ? scaled : 0));
      part.sums[i] = part.overwrite != 0 ? value : part.sums[i] + value;
    });
  }

  Part parts[kMaxParts];
  int64_t count;
  float scale;
  float limit;
  int64_t* overflow;
};

// Gradient sums, exact or not.
struct Sums {
  double operator[](int64_t i) const {
    if (are_integers != 0) return static_cast<double>(static_cast<const int64_t*>(data)[i]);
    return static_cast<const float*>(data)[i];
  }

  const void* data;
  int64_t are_integers;
};

struct BlockSquares {
  static constexpr const char* kName = "BlockSquares";
  static constexpr int64_t kPartials = simd::kPartialSums;
  static constexpr int64_t kBlocksInGroup = kLanes / kPartials;

  void operator()(int64_t group, const auto& lane) const {
    const int64_t first = group * kBlocksInGroup;
    const int64_t end = Min(first + kBlocksInGroup, blocks);
    Share(lane, first * kPartials, end * kPartials, [&](int64_t partial) {
      double sum = 0;
      for (int64_t i = partial % kPartials; i < kBlockSize; i += kPartials) {
        const double value = sums[partial / kPartials * kBlockSize + i];
        sum += value * value;
      }
      partials[partial] = sum;
    });
    lane.Sync();
    Share(lane, first, end, [&](int64_t block) {
      double sum = 0;
      for (int64_t i = 0; i < kPartials; ++i) sum += partials[block * kPartials + i];
      out[block] = sum;
    });
  }

  Sums sums;
  int64_t blocks;
  double* partials;  // Room for [block, partial sum].
  double* out;
};

// Sums each run of kRunSize values.
struct SumRuns {
  static constexpr const char* kName = "SumRuns";
  static constexpr int64_t kRunSize = 1024;

  void operator()(int64_t group, const auto& lane) const {
    lane.ShareRows(group, CeilDivide(size, kRunSize), [&](int64_t run, const auto& team) {
      const double* first = values + run * kRunSize;
      const double sum = team.Reduce(Min(kRunSize, size - run * kRunSize), 0.0, kAdd,
                                     [&](int64_t i) { return first[i]; });
      if (team.index() == 0) sums[run] = sum;
    });
  }

  const double* values;
  int64_t size;
  double* sums;
};

// A group for each block.
struct AdamW {
  static constexpr const char* kName = "AdamW";

  void operator()(int64_t block, const auto& lane) const {
    const float decay = decays[block] ? factors.decay : 1;
    Share(lane, block * kBlockSize, (block + 1) * kBlockSize, [&](int64_t i) {
      const auto g = static_cast<float>(sums[i] * factors.gradient_scale);
      const float m = mean[i] * factors.beta1 + g * factors.one_minus_beta1;
      const float v = variance[i] * factors.beta2 + g * g * factors.one_minus_beta2;
      const float root = __builtin_sqrtf(v) * factors.inverse_root_correction + factors.epsilon;
      weights[i] = weights[i] * decay - m / root * factors.step_size;
      mean[i] = m;
      variance[i] = v;
    });
  }

  Sums sums;
  simd::AdamWFactors factors;
  const bool* decays;
  float* weights;
  float* mean;
  float* variance;
};

}  // namespace lockstep::device
