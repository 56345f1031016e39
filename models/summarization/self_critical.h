// The reward's part of a training step.
#pragma once

#include <vector>

#include "models/summarization/summary_dataset.h"
#include "models/task_options.h"

namespace lockstep {

// The term `rl`, then the measures of its samples.
std::vector<LossTerm> SelfCriticalTerms(const SelfCriticalOptions& options);

// Decodes a greedy summary and the samples of each source, without gradients, and scores the
// samples in one teacher-forced pass. All three share one encoder pass, have no dropout and obey
// `generation`. Each sum's count is the number of samples.
std::vector<LossSum> SelfCriticalSums(const T5& network, const T5Tokenizer& tokenizer,
                                      const SummaryBatch& batch,
                                      const GenerationOptions& generation,
                                      const SelfCriticalOptions& options);

}  // namespace lockstep
