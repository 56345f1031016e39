// The learning rate.
#pragma once

#include <cstdint>

namespace lockstep {

enum class Decay { kNone, kInverseSqrt, kLinear, kCosine, kPlateau };

struct Schedule {
  double learning_rate = 1e-3;
  int64_t warmup_steps = 200;
  Decay decay = Decay::kLinear;
  // With kPlateau, the factor applies each time more evaluations than this bring no new best.
  double plateau_factor = 0.5;
  int64_t plateau_patience = 2;

  // For the update numbered `update` from 1, with the share `done` of the run before it. The
  // warm-up's ramp multiplies the decay.
  double Rate(int64_t update, double done, int64_t plateaus) const;

  // Whether the rate drops, when so many evaluations in a row have brought no new best.
  bool IsPlateau(int64_t stale_evaluations) const {
    return decay == Decay::kPlateau && stale_evaluations > 0 &&
           stale_evaluations % (plateau_patience + 1) == 0;
  }

  bool DependsOnRunLength() const { return decay == Decay::kLinear || decay == Decay::kCosine; }
};

}  // namespace lockstep
