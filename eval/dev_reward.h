// A run's reward, measured on the outputs of an evaluation.
#pragma once

#include "eval/evaluator.h"
#include "models/rewards/reward.h"

namespace lockstep {

// Fills `evaluation.rewards`. It is a collective. If the reward fails on some rank, every rank gets
// that cause as the result and can go on, so that the run can still be saved.
absl::StatusOr<std::optional<std::string>> AddRewards(const Reward& reward, const Dataset& dataset,
                                                      Communicator& communicator,
                                                      Evaluation& evaluation);

}  // namespace lockstep
