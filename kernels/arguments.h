// What the vector kernels and the device code share. The latter has no standard library.
#pragma once

#include <stdint.h>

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

// The same mask, for an array that starts at element `first`.
constexpr DropoutMask MaskFrom(DropoutMask mask, int64_t first) {
  const uint32_t low = mask.key + static_cast<uint64_t>(first) * kHashMultipliers[0];
  return {mask.key >> 32 << 32 | low, mask.threshold, mask.scale};
}

inline constexpr int64_t kBlockSize = 256;
// A block's element i goes to partial sum i % kPartialSums; those are then added in order.
inline constexpr int64_t kPartialSums = 8;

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

}  // namespace lockstep::simd
