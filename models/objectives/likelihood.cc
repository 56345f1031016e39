#include "models/objectives/likelihood.h"

#include "kernels/runtime/transfer.h"
#include "kernels/softmax.h"
#include "kernels/sums.h"

namespace lockstep {

at::Tensor PickTokens(const at::Tensor& scores, std::span<const Tokens> sequences, int64_t first) {
  std::vector<int64_t> tokens;
  for (const Tokens& sequence : sequences)
    tokens.insert(tokens.end(), sequence.begin(), sequence.end());
  const at::Tensor index =
      kernels::Indices(std::span(tokens).subspan(first, scores.size(0)), scores.device());
  return scores.gather(1, index.unsqueeze(1)).squeeze(1);
}

Objective Likelihood(LossTerm term, int end_token, double smoothing, bool counts_examples) {
  const auto count = [=](const Target& target) {
    return counts_examples ? 1 : std::ssize(target.tokens) + 1;
  };
  const auto sums = [=](const ForwardPass& pass, std::span<const Target> targets) {
    std::vector<Tokens> ended;
    for (const Target& target : targets) ended.emplace_back(target.tokens).push_back(end_token);
    const auto score = [ended, smoothing](const at::Tensor& logits, int64_t first) {
      const at::Tensor log_probabilities = kernels::LogSoftmax(logits);
      at::Tensor own = PickTokens(log_probabilities, ended, first);
      if (smoothing == 0) return own;
      return (1 - smoothing) * own +
             smoothing * kernels::MeanAlong(log_probabilities, 1).squeeze(1);
    };
    return std::vector{-kernels::Sum(pass.decoder()->Scores(ended, score))};
  };
  return {{std::move(term)}, count, sums};
}

}  // namespace lockstep
