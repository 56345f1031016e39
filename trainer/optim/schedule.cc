#include "trainer/optim/schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/portable_math.h"

namespace lockstep {

double Schedule::Rate(int64_t update, double done, int64_t plateaus) const {
  const double warmups = static_cast<double>(update) / std::max<int64_t>(warmup_steps, 1);
  const double rate = learning_rate * std::min(warmups, 1.0);
  switch (decay) {
    case Decay::kInverseSqrt:
      return rate / std::sqrt(std::max(warmups, 1.0));
    case Decay::kLinear:
      return rate * (1 - done);
    case Decay::kCosine:
      return rate * (1 + portable::Cos(std::numbers::pi * done)) / 2;
    case Decay::kAfterHold:
      return rate * std::min((1 - done) / decay_share, 1.0);
    case Decay::kPlateau:
      return rate * portable::Pow(plateau_factor, plateaus);
    case Decay::kNone:
      break;
  }
  return rate;
}

}  // namespace lockstep
