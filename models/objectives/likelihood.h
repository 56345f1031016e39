// The cross-entropy of a model that writes one token after another.
#pragma once

#include "models/objectives/objective.h"

namespace lockstep {

// Returns each token's own score. `scores` are [token, vocabulary], for the sequences' tokens in
// turn, from the one at `first` on.
at::Tensor PickTokens(const at::Tensor& scores, std::span<const Tokens> sequences,
                      int64_t first = 0);

// It is computed in fp32, with PyTorch's label smoothing. It counts the targets' tokens, with their
// end tokens, or else the examples.
Objective Likelihood(LossTerm term, int end_token, double smoothing, bool counts_examples = false);

}  // namespace lockstep
