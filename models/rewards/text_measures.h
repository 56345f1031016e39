// The built-in rewards that are not metrics.
#pragma once

#include "models/rewards/custom_reward.h"

namespace lockstep {

// Returns the output's characters over the mean of the references' characters.
double RelativeLength(const RewardInput& input);

// Returns the share of the output's runs of three words that it has had before.
double Repetition(const RewardInput& input);

// Returns the share of the output's names and numbers that its source has too, or 1 if there are
// none. A name is a word with a capital letter, unless that is a common English word, or the
// example has it in lower case and its source never has it with the capital.
double Support(const RewardInput& input);

}  // namespace lockstep
