// The loss of connectionist temporal classification (Graves et al. 2006).
#pragma once

#include <span>
#include <vector>

#include "models/task.h"
#include "third_party/torch.h"

namespace lockstep {

// The negative log-likelihood, in fp32, of the targets that fit their frames, and their number.
// `logits` are [clip, frame, token].
LossSum CtcLoss(const at::Tensor& logits, std::span<const int64_t> frames,
                std::span<const std::vector<int>> targets, int blank = 0);

}  // namespace lockstep
