// Normal noise, by the polar method of Marsaglia and Bray (1964).
#pragma once

#include "kernels/device/math.h"
#include "kernels/device/work.h"

namespace lockstep::device {

// A lane draws two neighbours at once, so the launch has ElementGroups of the number of pairs.
struct NormalNoise {
  static constexpr const char* kName = "NormalNoise";

  void operator()(int64_t group, const auto& lane) const {
    ShareElements(lane, group, CeilDivide(size, 2), [&](int64_t pair) {
      uint64_t bits = key + (first / 2 + pair) * 0x9e3779b97f4a7c15;
      float x = 1;
      float y = 1;
      while (x * x + y * y >= 1) {
        // This is the hash of SplitMix64.
        bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
        bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
        bits ^= bits >> 31;
        x = Uniform(bits >> 32);
        y = Uniform(bits);
      }
      const float square = x * x + y * y;
      const float scale =
          static_cast<float>(deviation) * __builtin_sqrtf(-2 * Log(square) / square);
      out[2 * pair] = x * scale;
      if (2 * pair + 1 < size) out[2 * pair + 1] = y * scale;
    });
  }

  // The result lies between -1 and 1, and is never 0.
  static float Uniform(uint32_t bits) {
    return static_cast<float>(static_cast<int32_t>(bits) >> 8 | 1) * 0x1p-23F;
  }

  float* out;
  int64_t size;
  int64_t first;
  uint64_t key;
  double deviation;
};

}  // namespace lockstep::device
