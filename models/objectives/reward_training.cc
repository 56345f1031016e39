#include "models/objectives/reward_training.h"

#include <iostream>

namespace lockstep {

absl::Status RewardTraining::Configure(const TaskOptions& task, RewardContext context) {
  RETURN_IF_ERROR(SetFromFlags({options_.Settings()}, task.settings));
  for (const auto& [name, value] : task.settings.items())
    LOG_IF(WARNING, options_.weight == 0 && name.starts_with("rl_"))
        << "--" << name << " does nothing without --rl_weight";
  if (options_.samples < 2 && (options_.lists || options_.baseline != Baseline::kGreedy)) {
    return BadInput(
        options_.lists ? "--rl_nbest" : "--rl_baseline=" + AsText(task.settings["rl_baseline"]),
        " needs --rl_samples of 2 or more");
  }
  if (options_.weight == 0) return absl::OkStatus();
  // The flags.txt of a run without a reward has this line, and may have been copied.
  if (context.is_of_speech && options_.reward == RewardOptions().reward)
    return BadInput(
        "--rl_reward=rougeL is the summarizers' default; choose wer or cer, or write rougeL:1 if "
        "you mean it");
  context.rouge = task.rouge;
  context.command = options_.command;
  context.command_timeout = task.command_timeout;
  ASSIGN_OR_RETURN(reward_, At("--rl_reward", Reward::Parse(options_.reward, context)));
  if (options_.kl > 0) start_ = std::make_shared<StartingWeights>();
  return absl::OkStatus();
}

absl::Status RewardTraining::Try(std::string_view source, std::span<const std::string> references) {
  if (std::exchange(is_tried_, true)) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Reward::Value value, reward_.Try({source, references, references[0]}));
  if (!options_.command.empty())
    std::cerr << absl::StrCat("note: the first example's own reference earns a reward of ",
                              value.total, "\n");
  return absl::OkStatus();
}

Objectives RewardTraining::AddTo(Objectives plain, Split split, Speller spell) const {
  if (!IsOnFor(split)) return plain;
  for (Objective& part : plain.parts) part.terms[0].weight *= 1 - options_.weight;
  plain.parts.push_back(RewardObjective(options_, reward_, std::move(spell), start_));
  return plain;
}

}  // namespace lockstep
