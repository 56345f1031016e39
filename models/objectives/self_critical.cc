#include "models/objectives/self_critical.h"

#include "kernels/runtime/transfer.h"
#include "models/objectives/likelihood.h"

namespace lockstep {

SelfCritical::SelfCritical(SelfCriticalOptions options, Reward reward, const Tokenizer& tokenizer,
                           const GenerationOptions& generation)
    : options_(std::move(options)),
      reward_(std::move(reward)),
      tokenizer_(tokenizer),
      generation_(generation) {
  generation_.temperature = options_.temperature;
}

std::vector<LossTerm> SelfCritical::terms() const {
  return {{.name = "rl", .weight = options_.weight},
          LossTerm::Measure("greedy_reward"),
          LossTerm::Measure("sample_reward"),
          LossTerm::Measure("sample_log_prob"),
          LossTerm::Measure("sample_length")};
}

std::vector<at::Tensor> SelfCritical::Sums(const ForwardPass& pass,
                                           std::span<const Target> targets) const {
  std::vector<Draw> draws;
  for (int64_t source = 0; source < std::ssize(targets); ++source) {
    draws.push_back({.source = source});
    for (int i = 0; i < options_.samples; ++i)
      draws.push_back({source, targets[source].key.With(i)});
  }
  const std::shared_ptr<const Conditioned> policy = pass.policy();
  std::vector<Sequence> drawn = DrawSequences(*policy->StartDecoding(), draws, generation_);

  std::vector<Tokens> samples;
  std::vector<double> advantages;
  double greedy_sum = 0;
  double sample_sum = 0;
  for (auto next = drawn.begin(); const Target& target : targets) {
    const auto reward = [&](const Tokens& tokens) {
      return reward_(target.references, tokenizer_.Decode(tokens));
    };
    const double greedy = reward(next++->tokens);
    std::vector<double> rewards(options_.samples);
    for (double& value : rewards) {
      value = reward(samples.emplace_back(std::move(next++->tokens)));
      greedy_sum += greedy;
      sample_sum += value;
      if (!options_.leave_one_out) advantages.push_back(value - greedy);
    }
    if (options_.leave_one_out)
      std::ranges::copy(LeaveOneOutAdvantages(rewards), std::back_inserter(advantages));
  }

  const at::Tensor scores = PolicyScores(policy->Logits(samples, {}), samples, generation_);
  const auto measure = [](double sum) { return at::scalar_tensor(sum, at::kDouble); };
  return {SelfCriticalLoss(scores, samples, advantages), measure(greedy_sum), measure(sample_sum),
          scores.detach().sum(), measure(scores.size(0))};
}

at::Tensor PolicyScores(const at::Tensor& logits, std::span<const Tokens> samples,
                        const GenerationOptions& options) {
  std::vector<std::span<const int>> prefixes;
  for (const Tokens& sample : samples) {
    for (size_t size = 0; size < sample.size(); ++size) prefixes.emplace_back(sample.data(), size);
  }
  return PickTokens(PolicyLogProbabilities(logits, prefixes, options), samples);
}

at::Tensor SelfCriticalLoss(const at::Tensor& policy_scores, std::span<const Tokens> samples,
                            std::span<const double> advantages) {
  std::vector<float> weights;
  for (size_t i = 0; i < samples.size(); ++i)
    weights.insert(weights.end(), samples[i].size(), -advantages[i]);
  return (policy_scores * kernels::ToDevice(at::tensor(weights), policy_scores.device())).sum();
}

std::vector<double> LeaveOneOutAdvantages(std::span<const double> rewards) {
  std::vector<double> advantages(rewards.size());
  for (size_t i = 0; i < rewards.size(); ++i) {
    // By differences, so that equal rewards give exactly 0.
    for (const double other : rewards) advantages[i] += (rewards[i] - other) / (rewards.size() - 1);
  }
  return advantages;
}

}  // namespace lockstep
