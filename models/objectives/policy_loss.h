// The self-critical loss of a summarizer. Logits are [token, vocabulary], for each sequence's
// tokens in turn.
#pragma once

#include "third_party/torch.h"

#include <span>

#include "models/objectives/likelihood.h"
#include "models/search/generation.h"

namespace lockstep {

// Each token's log-probability under the policy that DrawSequences samples from.
at::Tensor PolicyScores(const at::Tensor& logits, std::span<const Tokens> samples,
                        const GenerationOptions& options);

// The self-critical loss (Rennie et al. 2017): (baseline - reward) * log p(sample), summed over
// the samples, and their number. `advantages` are reward - baseline.
LossSum SelfCriticalLoss(const at::Tensor& policy_scores, std::span<const Tokens> samples,
                         std::span<const double> advantages);

// For one source's samples: each reward less the mean of the others.
std::vector<double> LeaveOneOutAdvantages(std::span<const double> rewards);

}  // namespace lockstep
