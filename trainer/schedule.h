// The learning rate.
#pragma once

#include <cstdint>

namespace lockstep {

enum class Decay { kNone, kInverseSqrt, kLinear, kCosine };

struct Schedule {
  double learning_rate = 1e-3;
  int64_t warmup_steps = 200;
  Decay decay = Decay::kLinear;

  // For the update numbered `update` from 1, with the share `done` of the run before it. The
  // warm-up's ramp multiplies the decay.
  double Rate(int64_t update, double done) const;
};

}  // namespace lockstep
