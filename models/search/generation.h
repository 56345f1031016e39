// Greedy decoding, sampling and beam search over any decoder, as transformers' `generate` does
// them.
#pragma once

#include "third_party/torch.h"

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "base/random.h"
#include "models/nn/conditioned.h"

namespace lockstep {

// Says when a search ends, once it has `num_beams` finished sequences.
enum class BeamStop {
  kUnlessBetterNow,  // It ends once no running beam scores better at its present length.
  kAtOnce,
  kUnlessBetterLater,  // It ends once no running beam could score better at any length.
};

struct GenerationOptions {
  int64_t start_token = 0;
  int64_t end_token = 1;
  int64_t min_new_tokens = 0;        // So many tokens must come before the end token.
  int64_t max_new_tokens = 128;      // This limit counts the end token.
  int64_t no_repeat_ngram_size = 0;  // 0 puts no limit on repeats.
  double temperature = 1;            // Beam search ignores it.
  int64_t num_beams = 1;
  // A finished beam's score is its log-probability over its length to this power.
  double length_penalty = 1;
  BeamStop stop = BeamStop::kUnlessBetterNow;
  // These take the first place, and the last one that max_new_tokens allows, with probability 1.
  int64_t forced_first_token = kNoToken;
  int64_t forced_last_token = kNoToken;
  // If it is set, it gives further tokens the score -inf, in place. Row i follows prefixes[i].
  std::function<void(const at::Tensor& scores, std::span<const std::span<const int>> prefixes)>
      forbid = nullptr;
  Tokens other_end_tokens = {};  // They end a sequence too.
  // The first are never written, and the second never come first.
  std::vector<int64_t> suppressed = {};
  std::vector<int64_t> suppressed_first = {};

  bool Ends(int token) const {
    return token == end_token || std::ranges::count(other_end_tokens, token) > 0;
  }
};

struct Sequence {
  Tokens tokens;  // They include the end token, unless max_new_tokens came first.
  double log_probability = 0;
};

// Returns the distribution from which decoding draws, in fp32. Row i of `logits` follows
// prefixes[i], and loses the tokens that the options forbid there. Gradients flow through it.
at::Tensor PolicyLogProbabilities(const at::Tensor& logits,
                                  std::span<const std::span<const int>> prefixes,
                                  const GenerationOptions& options);

struct Draw {
  int64_t source;
  // With a key the draw samples. Without one it takes the likeliest tokens.
  std::optional<RandomKey> key;
};

// Returns a sequence for each draw. All are decoded in one batch, which a row leaves when it is
// finished. The draws must be in the order of their sources.
std::vector<Sequence> DrawSequences(StepDecoder& decoder, std::span<const Draw> draws,
                                    const GenerationOptions& options);

// Returns a decoder that has first read prompts[i] for source i. The prompts have equal lengths,
// and stand in place of the start token that a search gives it.
std::unique_ptr<StepDecoder> AfterPrompts(std::unique_ptr<StepDecoder> decoder,
                                          std::vector<Tokens> prompts);

// Returns up to `num_beams` sequences for each source, the best first.
std::vector<std::vector<Sequence>> BeamLists(StepDecoder& decoder, int64_t sources,
                                             const GenerationOptions& options);

// Returns the best sequence for each source.
std::vector<Sequence> BeamSearch(StepDecoder& decoder, int64_t sources,
                                 const GenerationOptions& options);

}  // namespace lockstep
