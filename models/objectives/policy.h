// All that training on a reward knows of a model.
#pragma once

#include "models/search/generation.h"

namespace lockstep {

// A distribution over the outputs for each source of a batch.
struct Policy {
  // Returns an output for each draw. The draws are in the order of their sources.
  std::function<std::vector<Tokens>(std::span<const Draw>)> draw;
  // Returns from one to `size` outputs for each source, from a beam search, the best first.
  std::function<std::vector<std::vector<Tokens>>(int64_t size)> list;
  // Returns the log-probability of each output, with gradients. All sources have equally many.
  std::function<at::Tensor(std::span<const Tokens>)> score;
};

// Returns the policy of a decoder that obeys `options`. Its outputs include their end tokens.
Policy DecoderPolicy(std::shared_ptr<const Conditioned> decoder, int64_t sources,
                     const GenerationOptions& options);

// Returns each token's log-probability under the policy from which DrawSequences samples. `logits`
// are [token, vocabulary], for the samples' tokens in turn, from the one at `first` on.
at::Tensor PolicyScores(const at::Tensor& logits, std::span<const Tokens> samples,
                        const GenerationOptions& options, int64_t first = 0);

}  // namespace lockstep
