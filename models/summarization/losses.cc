#include "models/summarization/losses.h"

#include "kernels/transfer.h"

namespace lockstep {
namespace {

at::Tensor Pick(const at::Tensor& log_probabilities, std::span<const Tokens> sequences) {
  std::vector<int64_t> tokens;
  for (const Tokens& sequence : sequences)
    tokens.insert(tokens.end(), sequence.begin(), sequence.end());
  const at::Tensor index = kernels::Indices(tokens, log_probabilities.device());
  return log_probabilities.gather(1, index.unsqueeze(1)).squeeze(1);
}

}  // namespace

LossSum LikelihoodLoss(const at::Tensor& logits, std::span<const Tokens> targets,
                       double smoothing) {
  const at::Tensor log_probabilities = logits.log_softmax(1, at::kFloat);
  at::Tensor scores = Pick(log_probabilities, targets);
  if (smoothing > 0) scores = (1 - smoothing) * scores + smoothing * log_probabilities.mean(1);
  return {-scores.sum(), logits.size(0)};
}

at::Tensor PolicyScores(const at::Tensor& logits, std::span<const Tokens> samples,
                        const GenerationOptions& options) {
  std::vector<std::span<const int>> prefixes;
  for (const Tokens& sample : samples) {
    for (size_t size = 0; size < sample.size(); ++size) prefixes.emplace_back(sample.data(), size);
  }
  return Pick(PolicyLogProbabilities(logits, prefixes, options), samples);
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
