#include "models/objectives/reward_training.h"

namespace lockstep {

absl::Status RewardTraining::Configure(const TaskOptions& task, std::string_view usual_reward,
                                       const TextRules& rules, const TextRules& score_rules) {
  RETURN_IF_ERROR(SetFromFlags({options_.Settings()}, task.settings));
  for (const auto& [name, value] : task.settings.items())
    LOG_IF(WARNING, options_.weight == 0 && name.starts_with("rl_"))
        << "--" << name << " does nothing without --rl_weight";
  if (options_.samples < 2 && (options_.lists || options_.baseline != Baseline::kGreedy)) {
    return BadInput(
        options_.lists ? "--rl_nbest" : "--rl_baseline=" + AsText(task.settings["rl_baseline"]),
        " needs --rl_samples of 2 or more");
  }
  if (!task.settings.contains("rl_reward"))
    options_.reward = options_.command.empty() ? usual_reward : kCommandReward;
  ASSIGN_OR_RETURN(
      reward_,
      At("--rl_reward", Reward::Parse(options_.reward, {task.rouge, rules, score_rules,
                                                        options_.command, task.command_timeout})));
  if (options_.weight > 0 && options_.kl > 0) start_ = std::make_shared<StartingWeights>();
  return absl::OkStatus();
}

absl::Status RewardTraining::Try(std::string_view source, std::span<const std::string> references) {
  if (std::exchange(is_tried_, true)) return absl::OkStatus();
  return reward_.Try({source, references, references[0]});
}

Objectives RewardTraining::AddTo(Objectives plain, Split split, Speller spell) const {
  if (!IsOnFor(split)) return plain;
  for (Objective& part : plain.parts) part.terms[0].weight *= 1 - options_.weight;
  plain.parts.push_back(RewardObjective(options_, reward_, std::move(spell), start_));
  return plain;
}

}  // namespace lockstep
