// Connectionist temporal classification (Graves et al. 2006). Token 0 is the blank.
#pragma once

#include <span>
#include <vector>

#include "models/task.h"
#include "third_party/torch.h"

namespace lockstep {

// A target needs a frame for each token, and one more between equal neighbours.
bool CtcFits(std::span<const int> target, int64_t frames);

// The negative log-likelihood, in fp32, of the targets that fit their frames, and their number.
// `logits` are [clip, frame, token].
LossSum CtcLoss(const at::Tensor& logits, std::span<const int64_t> frames,
                std::span<const std::vector<int>> targets);

// The best token of each frame, less repeats and blanks.
std::vector<std::vector<int>> CtcGreedy(const at::Tensor& logits, std::span<const int64_t> frames);

}  // namespace lockstep
