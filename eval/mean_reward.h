// A reward, measured on the outputs of an evaluation.
#pragma once

#include "eval/evaluator.h"
#include "models/rewards/reward.h"

namespace lockstep {

// Gives the evaluation the reward's means, and each output's details its reward. It is a
// collective. If the reward fails on some rank, every rank gets that cause as the result and can go
// on, so that the run can still be saved.
absl::StatusOr<std::optional<std::string>> AddRewards(const Reward& reward, const Dataset& dataset,
                                                      Communicator& communicator,
                                                      Evaluation& evaluation);

// Returns what a reward gets to see of an example with this output.
RewardInput InputOfReward(const Dataset& dataset, int64_t example, std::string_view output);

}  // namespace lockstep
