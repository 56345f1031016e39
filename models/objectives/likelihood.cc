#include "models/objectives/likelihood.h"

#include "kernels/runtime/transfer.h"

namespace lockstep {

at::Tensor PickTokens(const at::Tensor& scores, std::span<const Tokens> sequences) {
  std::vector<int64_t> tokens;
  for (const Tokens& sequence : sequences)
    tokens.insert(tokens.end(), sequence.begin(), sequence.end());
  const at::Tensor index = kernels::Indices(tokens, scores.device());
  return scores.gather(1, index.unsqueeze(1)).squeeze(1);
}

Objective Likelihood(LossTerm term, int end_token, double smoothing, bool counts_examples) {
  const auto count = [=](const Target& target) {
    return counts_examples ? 1 : std::ssize(target.tokens) + 1;
  };
  const auto sums = [=](const ForwardPass& pass, std::span<const Target> targets) {
    std::vector<Tokens> ended;
    for (const Target& target : targets) ended.emplace_back(target.tokens).push_back(end_token);
    const at::Tensor log_probabilities =
        pass.decoder()->Logits(ended, {}).log_softmax(1, at::kFloat);
    at::Tensor scores = PickTokens(log_probabilities, ended);
    if (smoothing > 0) scores = (1 - smoothing) * scores + smoothing * log_probabilities.mean(1);
    return std::vector{-scores.sum()};
  };
  return {{std::move(term)}, count, sums};
}

}  // namespace lockstep
