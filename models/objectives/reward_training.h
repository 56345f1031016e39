// What a task holds in order to train on a reward.
#pragma once

#include "models/objectives/reward_objective.h"
#include "models/task_options.h"

namespace lockstep {

class RewardTraining {
 public:
  // Reads the flags. They complete the context, in which a recognizer gives its rules.
  absl::Status Configure(const TaskOptions& task, RewardContext context = {});

  bool IsOnFor(Split split) const { return split == Split::kTrain && options_.weight > 0; }
  const RewardOptions& options() const { return options_; }
  // Returns null if the reward is off.
  const Reward* reward() const { return IsOnFor(Split::kTrain) ? &reward_ : nullptr; }
  StartingWeights* starting_weights() const { return start_.get(); }

  // Judges an example's own reference, so that a faulty reward shows before any work is done. Only
  // the first call does anything.
  absl::Status Try(std::string_view source, std::span<const std::string> references);

  // Returns the split's objectives. If the reward is on, it takes its share of the plain weights.
  Objectives AddTo(Objectives plain, Split split, Speller spell) const;

 private:
  RewardOptions options_;
  Reward reward_;
  std::shared_ptr<StartingWeights> start_;
  bool is_tried_ = false;
};

}  // namespace lockstep
