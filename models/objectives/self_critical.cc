#include "models/objectives/self_critical.h"

#include "kernels/runtime/transfer.h"
#include "kernels/sums.h"
#include "models/objectives/likelihood.h"

namespace lockstep {

namespace {

std::vector<at::Tensor> Sums(const ForwardPass& pass, std::span<const Target> targets,
                             const SelfCriticalOptions& options, const Reward& reward_of,
                             const Tokenizer& tokenizer, const GenerationOptions& generation) {
  std::vector<Draw> draws;
  for (int64_t source = 0; source < std::ssize(targets); ++source) {
    draws.push_back({.source = source});
    for (int i = 0; i < options.samples; ++i)
      draws.push_back({source, targets[source].key.With(i)});
  }
  const std::shared_ptr<const Conditioned> policy = pass.policy();
  std::vector<Sequence> drawn = DrawSequences(*policy->StartDecoding(), draws, generation);

  std::vector<Tokens> samples;
  std::vector<double> advantages;
  double greedy_sum = 0;
  double sample_sum = 0;
  for (auto next = drawn.begin(); const Target& target : targets) {
    const auto reward = [&](const Tokens& tokens) {
      return reward_of(target.references, tokenizer.Decode(tokens));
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
      policy->Scores(samples, [samples, generation](const at::Tensor& logits, int64_t first) {
        return PolicyScores(logits, samples, generation, first);
      });
  const auto measure = [](double sum) { return at::scalar_tensor(sum, at::kDouble); };
  return {SelfCriticalLoss(scores, samples, advantages), measure(greedy_sum), measure(sample_sum),
          kernels::Sum(scores.detach()), measure(scores.size(0))};
}

}  // namespace

Objective SelfCritical(const SelfCriticalOptions& options, Reward reward,
                       const Tokenizer& tokenizer, GenerationOptions generation) {
  generation.temperature = options.temperature;
  std::vector<LossTerm> terms = {{"rl", options.weight}};
  for (const char* name : {"greedy_reward", "sample_reward", "sample_log_prob", "sample_length"})
    terms.push_back(LossTerm::Measure(name));
  return {terms, [=](const Target&) { return options.samples; },
          [=, reward = std::move(reward), &tokenizer](const ForwardPass& pass,
                                                      std::span<const Target> targets) {
            return Sums(pass, targets, options, reward, tokenizer, generation);
          }};
}

at::Tensor PolicyScores(const at::Tensor& logits, std::span<const Tokens> samples,
                        const GenerationOptions& options, int64_t first) {
  std::vector<std::span<const int>> prefixes;
  for (const Tokens& sample : samples) {
    for (size_t size = 0; size < sample.size(); ++size) prefixes.emplace_back(sample.data(), size);
  }
  const auto own = std::span(prefixes).subspan(first, logits.size(0));
  return PickTokens(PolicyLogProbabilities(logits, own, options), samples, first);
}

at::Tensor SelfCriticalLoss(const at::Tensor& policy_scores, std::span<const Tokens> samples,
                            std::span<const double> advantages) {
  std::vector<float> weights;
  for (size_t i = 0; i < samples.size(); ++i)
    weights.insert(weights.end(), samples[i].size(), -advantages[i]);
  return kernels::Sum(policy_scores *
                      kernels::ToDevice(at::tensor(weights), policy_scores.device()));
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
