// The options of training on a reward, which all families share.
#pragma once

#include "base/setting.h"

namespace lockstep {

// Says what a reward is compared with. The difference is the output's advantage.
enum class Baseline {
  kGreedy,       // It is the reward of the greedy output (Rennie et al. 2017).
  kLeaveOneOut,  // It is the mean reward of the source's other outputs.
  // It is the mean reward of all the source's outputs, and the advantages are divided by their
  // standard deviation (Shao et al. 2024).
  kGroup,
};

struct RewardOptions {
  double weight = 0;  // At 0, nothing is sampled.
  std::string reward = "rougeL";
  std::string command;
  int samples = 1;
  bool lists = false;
  Baseline baseline = Baseline::kGreedy;
  double temperature = 1;
  double kl = 0;

  SettingGroup Settings() {
    using enum Baseline;
    return {
        "The reward",
        {{"rl_weight", InRange(weight, 0, 1), "The reward's share of the loss; 0.99 is usual."},
         {"rl_reward", reward,
          "A metric, length, repetition, support or command, or a mix such as "
          "rouge1:2,rougeL,length:-0.5. Unless given, command if there is one, and else wer for a "
          "recognizer."},
         {"rl_reward_command", command,
          "A program that reads a JSON line with source, references and output, and answers each "
          "with a line that holds the reward."},
         {"rl_samples", InRange(samples, 1, 1000), "The outputs that are judged for each example."},
         {"rl_nbest", lists, "Judge the n-best list of a beam search, in place of samples."},
         {"rl_baseline",
          OneOf(baseline,
                {{"greedy", kGreedy}, {"leave_one_out", kLeaveOneOut}, {"group", kGroup}}),
          "What a sample's reward is compared with. greedy: the greedy output's reward. "
          "leave_one_out: the mean of the example's other samples. group: the mean of all its "
          "samples, in units of their deviation, as in GRPO."},
         {"rl_temperature", InRange(temperature, 0.01, 100),
          "Divides the logits of the policy that is sampled and rescored."},
         {"rl_kl", InRange(kl, 0, 1e6),
          "The reward that an output loses for each nat of KL divergence from the starting model, "
          "such as 0.02. It keeps the model from drifting."}},
        Setting::kTrain};
  }
};

}  // namespace lockstep
