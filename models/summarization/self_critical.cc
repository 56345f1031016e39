#include "models/summarization/self_critical.h"

#include "models/objectives/policy_loss.h"

namespace lockstep {

std::vector<LossTerm> SelfCriticalTerms(const SelfCriticalOptions& options) {
  return {{.name = "rl", .weight = options.weight},
          LossTerm::Measure("greedy_reward"),
          LossTerm::Measure("sample_reward"),
          LossTerm::Measure("sample_log_prob"),
          LossTerm::Measure("sample_length")};
}

std::vector<LossSum> SelfCriticalSums(const T5& network, const T5Tokenizer& tokenizer,
                                      const SummaryBatch& batch,
                                      const GenerationOptions& generation,
                                      const SelfCriticalOptions& options) {
  const int64_t sources = std::ssize(batch.references);
  std::vector<Draw> draws;
  for (int64_t source = 0; source < sources; ++source) {
    draws.push_back({.source = source});
    for (int i = 0; i < options.samples; ++i)
      draws.push_back({source, batch.sampling_keys[source].With(i)});
  }
  Dropout none;
  const EncodedSources encoded = network.Encode(batch.sources, none);
  std::vector<Sequence> drawn = DrawSequences(*network.StartDecoding(encoded), draws, generation);

  std::vector<Tokens> samples;
  std::vector<double> advantages;
  double greedy_sum = 0;
  double sample_sum = 0;
  for (auto next = drawn.begin();
       const std::span<const std::string> references : batch.references) {
    const auto reward = [&](const Tokens& tokens) {
      return options.reward(references, tokenizer.Decode(tokens));
    };
    const double greedy = reward(next++->tokens);
    std::vector<double> rewards(options.samples);
    for (double& value : rewards) {
      value = reward(samples.emplace_back(std::move(next++->tokens)));
      greedy_sum += greedy;
      sample_sum += value;
      if (!options.leave_one_out) advantages.push_back(value - greedy);
    }
    if (options.leave_one_out)
      std::ranges::copy(LeaveOneOutAdvantages(rewards), std::back_inserter(advantages));
  }

  const at::Tensor scores =
      PolicyScores(network.Logits(encoded, samples, none), samples, generation);
  const auto measure = [&](double sum) {
    return LossSum{at::scalar_tensor(sum, at::kDouble), std::ssize(samples)};
  };
  return {SelfCriticalLoss(scores, samples, advantages),
          measure(greedy_sum),
          measure(sample_sum),
          {scores.detach().sum(), std::ssize(samples)},
          measure(scores.size(0))};
}

}  // namespace lockstep
