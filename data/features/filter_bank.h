// Log mel filter banks as Kaldi computes them: 25 ms frames every 10 ms, without dither.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

namespace lockstep {

inline constexpr int kFeatureSampleRate = 16'000;
inline constexpr int64_t kFrameLength = 400;
inline constexpr int64_t kFrameShift = 160;
inline constexpr int64_t kMelBins = 80;

using FeatureFrame = std::array<float, kMelBins>;
using Features = std::vector<FeatureFrame>;

// Only whole frames count.
constexpr int64_t FrameCount(int64_t samples) {
  return samples < kFrameLength ? 0 : 1 + (samples - kFrameLength) / kFrameShift;
}

// `samples` must have full scale at 1. Any thread may call it.
Features FilterBank(std::span<const float> samples);

}  // namespace lockstep
