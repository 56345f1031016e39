// The loss of a model that writes one token after another. Scores are [token, vocabulary], for each
// sequence's tokens in turn.
#pragma once

#include <span>
#include <vector>

#include "models/task.h"
#include "third_party/torch.h"

namespace lockstep {

// Each token's own score.
at::Tensor PickTokens(const at::Tensor& scores, std::span<const std::vector<int>> sequences);

// Cross-entropy in fp32, with PyTorch's label smoothing, and the number of tokens.
LossSum LikelihoodLoss(const at::Tensor& logits, std::span<const std::vector<int>> targets,
                       double smoothing);

}  // namespace lockstep
