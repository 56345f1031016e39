// Rewards of one's own.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

namespace lockstep {

// An output that is to be judged, with its example. The views are valid during the call alone.
struct RewardInput {
  std::string_view
      source;  // It is a summarizer's whole document, or the id of a recognizer's clip.
  std::span<const std::string> references;  // There is at least one.
  std::string_view output;
};

struct CustomReward {
  std::string name;  // --rl_reward uses it. It goes before a metric or a reward of the same name.
  // Higher is better. It must lie between -1e6 and 1e6, and be a pure function of its input.
  std::function<double(const RewardInput&)> value;
};

// Call it before main. Returns true.
bool RegisterReward(CustomReward reward);

}  // namespace lockstep
