// exp and log from additions, multiplications and one division. A GPU's own instructions for them
// are approximate, whereas these give the same bits there as in the tests on the CPU.
#pragma once

#include <stdint.h>

namespace lockstep::device {

inline constexpr float kInfinity = __builtin_inff();

// The sum of the two is log(2). A small integer times the first is exact.
inline constexpr float kLog2High = 0.693359375F;
inline constexpr float kLog2Low = -2.12194440e-4F;

// The relative error is below 2e-7. The result is 0 below -87, and infinite above 88.
inline float Exp(float x) {
  if (x < -87) return 0;
  if (x > 88) return kInfinity;
  // Adding it leaves the nearest integer in a float's last bits.
  constexpr float kRounder = 0x1.8p23F;
  const float shifted = x * 1.44269504F + kRounder;
  const float doublings = shifted - kRounder;
  const float r = x - doublings * kLog2High - doublings * kLog2Low;
  const float tail = 1.F / 24 + r * (1.F / 120 + r * (1.F / 720 + r * (1.F / 5040)));
  const float power = 1 + (r + r * r * (0.5F + r * (1.F / 6 + r * tail)));
  return power * __builtin_bit_cast(float, (__builtin_bit_cast(uint32_t, shifted) + 127) << 23);
}

// The relative error is below 3e-7. `x` is at least 2^-126, or NaN.
inline float Log(float x) {
  if (!(x < kInfinity)) return x;
  constexpr int32_t kRootOfHalf = 0x3f3504f3;
  const auto bits = __builtin_bit_cast(int32_t, x);
  const int32_t exponent = (bits - kRootOfHalf) >> 23;
  const float near_one = __builtin_bit_cast(float, bits - exponent * (1 << 23));
  const float s = (near_one - 1) / (near_one + 1);
  const float t = s * s;
  const float series =
      2 * s + 2 * s * t * (1.F / 3 + t * (1.F / 5 + t * (1.F / 7 + t * (1.F / 9))));
  const auto doublings = static_cast<float>(exponent);
  return doublings * kLog2High + (series + doublings * kLog2Low);
}

}  // namespace lockstep::device
