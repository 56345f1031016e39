// Greedy and sampled tokens, chosen where the probabilities lie, so that few bytes leave a GPU.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "base/random.h"
#include "kernels/runtime/path.h"

namespace lockstep::kernels {

struct ChosenToken {
  int token;  // -1 if none has a probability, as when the weights are not finite.
  float probability;
};

// For each row of fp32 [row, token], a sample by its key, or without one the first likeliest.
std::vector<ChosenToken> ChooseTokens(const at::Tensor& probabilities,
                                      std::span<const std::optional<RandomKey>> keys,
                                      Path path = Path::kFastest);

struct ScoredToken {
  int token;
  float score;
};

// Returns the `count` best tokens of each row of fp32 [row, token], the best first. Those with a
// score of -inf or NaN may be left out. On the CPU, the lower of two equal tokens comes first.
std::vector<std::vector<ScoredToken>> LikeliestTokens(const at::Tensor& scores, int64_t count,
                                                      Path path = Path::kFastest);

}  // namespace lockstep::kernels
