// The learning rate.
#pragma once

#include <cstdint>

#include "base/setting.h"

namespace lockstep {

enum class Decay { kNone, kInverseSqrt, kLinear, kCosine, kPlateau, kAfterHold };

struct Schedule {
  double learning_rate = 1e-3;
  int64_t warmup_steps = 200;
  Decay decay = Decay::kLinear;
  double plateau_factor = 0.5;
  int64_t plateau_patience = 2;
  double decay_share = 0.2;

  SettingGroup Settings() {
    using enum Decay;
    return {"Optimization",
            {{"learning_rate", InRange(learning_rate, 0, 1000),
              "The rate that the warm-up and the decay multiply. Adafactor's is relative to the "
              "weights' size; try 0.01."},
             {"warmup_steps", InRange(warmup_steps, 0, 1e12),
              "Steps over which the rate rises from 0."},
             {"schedule",
              OneOf(decay, {{"constant", kNone},
                            {"inverse_sqrt", kInverseSqrt},
                            {"linear", kLinear},
                            {"cosine", kCosine},
                            {"plateau", kPlateau},
                            {"warmup_stable_decay", kAfterHold}}),
              "The rate's decay: constant, inverse_sqrt, plateau, or linear, cosine or "
              "warmup_stable_decay, which reach 0 at the run's end."},
             {"decay_share", InRange(decay_share, 0.001, 1),
              "warmup_stable_decay holds the rate, and lowers it in this last share of the run."},
             {"plateau_factor", InRange(plateau_factor, 0.001, 0.999),
              "Multiplies the rate at each plateau."},
             {"plateau_patience", InRange(plateau_patience, 0, 1e6),
              "A plateau is more than so many evaluations without a new best."}}};
  }

  // Returns the rate of an update, which counts from 1. `done` is the share of the run before that
  // update. The warm-up's ramp multiplies the decay.
  double Rate(int64_t update, double done, int64_t plateaus) const;

  // Says whether the rate drops after so many evaluations in a row without a new best.
  bool IsPlateau(int64_t stale_evaluations) const {
    return decay == Decay::kPlateau && stale_evaluations > 0 &&
           stale_evaluations % (plateau_patience + 1) == 0;
  }

  bool DependsOnRunLength() const {
    return decay == Decay::kLinear || decay == Decay::kCosine || decay == Decay::kAfterHold;
  }
};

}  // namespace lockstep
