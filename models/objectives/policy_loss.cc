#include "models/objectives/policy_loss.h"

#include "kernels/runtime/transfer.h"

namespace lockstep {

at::Tensor PolicyScores(const at::Tensor& logits, std::span<const Tokens> samples,
                        const GenerationOptions& options) {
  std::vector<std::span<const int>> prefixes;
  for (const Tokens& sample : samples) {
    for (size_t size = 0; size < sample.size(); ++size) prefixes.emplace_back(sample.data(), size);
  }
  return PickTokens(PolicyLogProbabilities(logits, prefixes, options), samples);
}

LossSum SelfCriticalLoss(const at::Tensor& policy_scores, std::span<const Tokens> samples,
                         std::span<const double> advantages) {
  std::vector<float> weights;
  for (size_t i = 0; i < samples.size(); ++i)
    weights.insert(weights.end(), samples[i].size(), -advantages[i]);
  return {(policy_scores * kernels::ToDevice(at::tensor(weights), policy_scores.device())).sum(),
          std::ssize(samples)};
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
