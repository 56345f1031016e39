#include "models/objectives/likelihood.h"

#include "kernels/runtime/transfer.h"

namespace lockstep {

at::Tensor PickTokens(const at::Tensor& scores, std::span<const std::vector<int>> sequences) {
  std::vector<int64_t> tokens;
  for (const std::vector<int>& sequence : sequences)
    tokens.insert(tokens.end(), sequence.begin(), sequence.end());
  const at::Tensor index = kernels::Indices(tokens, scores.device());
  return scores.gather(1, index.unsqueeze(1)).squeeze(1);
}

LossSum LikelihoodLoss(const at::Tensor& logits, std::span<const std::vector<int>> targets,
                       double smoothing) {
  const at::Tensor log_probabilities = logits.log_softmax(1, at::kFloat);
  at::Tensor scores = PickTokens(log_probabilities, targets);
  if (smoothing > 0) scores = (1 - smoothing) * scores + smoothing * log_probabilities.mean(1);
  return {-scores.sum(), logits.size(0)};
}

}  // namespace lockstep
