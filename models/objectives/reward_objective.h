// The loss that raises a policy's expected reward, and holds the policy near its start.
#pragma once

#include "models/objectives/objective.h"
#include "models/objectives/reward_options.h"
#include "models/objectives/starting_weights.h"
#include "models/rewards/reward.h"

namespace lockstep {

// Returns the text of a policy's output.
using Speller = std::function<std::string(const Tokens&)>;

// It takes `options.samples` outputs for each source, judges their texts, and scores them in one
// pass with gradients. All its terms count those outputs. They are `rl`, then `kl` if the options
// ask for it, and then measures. If the reward fails, it throws a ResumableError.
Objective RewardObjective(const RewardOptions& options, Reward reward, Speller spell,
                          std::shared_ptr<StartingWeights> start);

// Returns the advantage of each of one source's rewards. `greedy` is its greedy output's reward.
std::vector<double> Advantages(std::span<const double> rewards, double greedy, Baseline baseline);

}  // namespace lockstep
