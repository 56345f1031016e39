// The loss and the policy of connectionist temporal classification (Graves et al. 2006).
#pragma once

#include "models/objectives/objective.h"
#include "models/search/hypothesis.h"

namespace lockstep {

// Returns the negative log-likelihood, in fp32. A target that does not fit its frames is left out
// of both the sum and the count.
Objective Ctc(double weight, int blank);

// Returns the policy whose outputs have the probability of all their paths. It samples a token for
// each frame, and drops repeats and blanks. `logits` are [clip, frame, token]. The targets must
// outlive it.
Policy CtcPolicy(const at::Tensor& logits, std::span<const Target> targets, int blank,
                 double temperature);

// Returns log-probabilities that can be ranked, even if the model has diverged.
at::Tensor RankableScores(const at::Tensor& logits);

// The clips' log-probabilities, as the searches take them.
struct ClipScores {
  ClipScores(const at::Tensor& logits, std::span<const Target> targets, int blank);

  at::Tensor values;  // They are on the CPU, and `clips` point into them.
  std::vector<FrameScores> clips;
};

}  // namespace lockstep
