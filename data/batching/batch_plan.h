// Cuts a corpus into steps and micro-batches. Nothing here knows the number of ranks.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/random.h"

namespace lockstep {

struct MicroBatch {
  std::vector<int64_t> examples;  // Indices into the corpus.
  int64_t padded_length = 0;      // The longest example's length times their number.

  bool operator==(const MicroBatch&) const = default;
};

using StepPlan = std::vector<MicroBatch>;

// Plans an epoch's steps. Each example is in exactly one micro-batch, with others of similar
// length. The padded length is at most `budget`, except that a longer example stands alone. Lengths
// must be positive. Every step has `micro_batches` micro-batches, except that the last may have
// fewer. A positive `max_examples` caps the examples of a micro-batch.
std::vector<StepPlan> PlanEpoch(std::span<const int64_t> lengths, int64_t budget, int micro_batches,
                                RandomKey epoch_key, int64_t max_examples = 0);

// Plans micro-batches by the same rules, but without randomness.
std::vector<MicroBatch> PlanEvaluation(std::span<const int64_t> lengths, int64_t budget);

std::vector<int64_t> PaddedLengths(std::span<const MicroBatch> micro_batches);

}  // namespace lockstep
