// fp16's gradients underflow unless the loss is scaled up, and overflow if it is too far.
#pragma once

#include <cstdint>

#include "base/json.h"

namespace lockstep {

// The scale is a power of two, so that scaling and unscaling round nothing.
struct LossScale {
  static constexpr double kMin = 0x1p-10;
  static constexpr double kMax = 0x1p24;

  double value = 0x1p16;
  int64_t clean_steps = 0;

  // Returns false if it can go no lower.
  bool AfterOverflow() {
    clean_steps = 0;
    if (value <= kMin) return false;
    value /= 2;
    return true;
  }

  void AfterCleanStep(int64_t steps_to_double) {
    if (++clean_steps < steps_to_double) return;
    clean_steps = 0;
    if (value < kMax) value *= 2;
  }
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LossScale, value, clean_steps)

}  // namespace lockstep
