// The cross-entropy of a model that writes one token after another.
#pragma once

#include "models/objectives/objective.h"

namespace lockstep {

// Returns each token's own score. `scores` are [token, vocabulary], for the sequences in turn.
at::Tensor PickTokens(const at::Tensor& scores, std::span<const Tokens> sequences);

struct LikelihoodOptions {
  LossTerm term;
  int end_token;
  double smoothing = 0;          // It is PyTorch's label smoothing.
  bool counts_examples = false;  // Otherwise it counts the tokens, each target's end included.
};

// It is computed in fp32.
class Likelihood final : public Objective {
 public:
  explicit Likelihood(LikelihoodOptions options) : options_(std::move(options)) {}

  std::vector<LossTerm> terms() const override { return {options_.term}; }
  int64_t Count(const Target& target) const override {
    return options_.counts_examples ? 1 : std::ssize(target.tokens) + 1;
  }
  std::vector<at::Tensor> Sums(const ForwardPass& pass,
                               std::span<const Target> targets) const override;

 private:
  LikelihoodOptions options_;
};

}  // namespace lockstep
