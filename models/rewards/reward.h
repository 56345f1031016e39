// A weighted mix of metrics, built-in rewards, registered rewards and a program. No LibTorch.
#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <vector>

#include "eval/metrics/metrics.h"
#include "models/rewards/custom_reward.h"

namespace lockstep {

class RewardProgram;

// In a mix, this name stands for the answer of the reward program.
inline constexpr std::string_view kCommandReward = "command";

// What the parts of a mix need. The first three are those of Scorer::Create.
struct RewardContext {
  RougeOptions rouge = {};
  TextRules rules = {};
  TextRules score_rules = {};
  bool is_of_speech = false;  // The sources are then no texts.
  std::string command = {};
  int command_timeout = 600;
};

// Copies share the reward program, so only one thread may call Of and Try.
class Reward {
 public:
  struct Value {
    double total = 0;
    std::vector<double> parts;  // They lack their weights, and are in the order of names().
  };

  // `mix` is a name, such as "rougeL", or several with weights: "rouge1:3,rouge2,length:-0.5".
  // The total is their weighted sum, divided by the sum of the positive weights if there are any.
  static absl::StatusOr<Reward> Parse(std::string_view mix, const RewardContext& context);

  std::vector<std::string> names() const;
  // Returns the values of --rl_reward and --rl_reward_command that stand for it, by name.
  const Json& flags() const { return flags_; }
  // Says whether any part may look at RewardInput::source.
  bool reads_sources() const;

  absl::StatusOr<Value> Of(const RewardInput& input) const;
  // Does what Of does, and leaves no program running.
  absl::StatusOr<Value> Try(const RewardInput& input) const;

  // Says whether an output could raise the metrics of the mix above 0. It asks that only of metrics
  // that are to rise, so it is true if there are none.
  bool CanBeEarned(std::span<const std::string> references) const;

 private:
  struct Part {
    std::string name;
    double weight = 0;
    std::optional<Metric> metric = std::nullopt;  // The scorer has these metrics, in this order.
    std::function<absl::StatusOr<double>(const RewardInput&)> value = nullptr;
  };

  absl::Status Resolve(Part& part, const RewardContext& context);

  Json flags_;
  std::vector<Part> parts_;
  Scorer scorer_;
  std::shared_ptr<RewardProgram> program_;
};

}  // namespace lockstep
