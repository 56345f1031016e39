// Training on a reward for whole sequences (Rennie et al. 2017).
#pragma once

#include "eval/metrics/metrics.h"
#include "models/objectives/objective.h"
#include "models/search/generation.h"

namespace lockstep {

struct SelfCriticalOptions {
  double weight = 0;  // The loss is weight * rl + (1 - weight) * ml. At 0, nothing is sampled.
  std::string reward = "rougeL";
  int samples = 1;
  bool leave_one_out = false;
  double temperature = 1;

  SettingGroup Settings() {
    return {
        "The reward",
        {{"rl_weight", InRange(weight, 0, 1),
          "The self-critical loss's share of a summarizer's loss; 0.99 is usual."},
         {"rl_reward", reward, "A ROUGE type's F1, or a weighted mean such as rouge1:1,rouge2:2."},
         {"rl_samples", InRange(samples, 1, 1000), "Summaries sampled for each document."},
         {"rl_baseline", OneOf(leave_one_out, {{"greedy", false}, {"leave_one_out", true}}),
          "A sample's baseline: the greedy summary's reward, or leave_one_out: the other samples' "
          "mean."},
         {"rl_temperature", InRange(temperature, 0.01, 100),
          "Divides the logits of the policy that is sampled and rescored."}},
        Setting::kTrain};
  }
};

// It decodes a greedy output and the samples of each source, without gradients, and then scores the
// samples in one teacher-forced pass. All three share one encoder pass, have no dropout, and obey
// `generation`. Its terms count the samples. The tokenizer must outlive it.
Objective SelfCritical(const SelfCriticalOptions& options, Reward reward,
                       const Tokenizer& tokenizer, GenerationOptions generation);

// Returns each token's log-probability under the policy from which DrawSequences samples. `logits`
// are [token, vocabulary], for the samples' tokens in turn, from the one at `first` on.
at::Tensor PolicyScores(const at::Tensor& logits, std::span<const Tokens> samples,
                        const GenerationOptions& options, int64_t first = 0);

// Returns the sum of -advantage * log p(sample). An advantage is a reward less its baseline.
at::Tensor SelfCriticalLoss(const at::Tensor& policy_scores, std::span<const Tokens> samples,
                            std::span<const double> advantages);

// Returns each reward of one source's samples, less the mean of the others.
std::vector<double> LeaveOneOutAdvantages(std::span<const double> rewards);

}  // namespace lockstep
