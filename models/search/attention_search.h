// Searches with an attention decoder. For the decoder, CTC's blank starts and ends a sequence.
// A score is ctc_weight * CTC's + (1 - ctc_weight) * the decoder's.
#pragma once

#include <absl/functional/function_ref.h>

#include <vector>

#include "models/search/hypothesis.h"

namespace lockstep {

// Gives log-probabilities [row, token]. Row i adds tokens[i] to row parents[i] of the call before;
// in the first call, it starts on the clip parents[i]. Rows stay in the order of their clips.
using NextTokenScores = absl::FunctionRef<std::vector<float>(std::span<const int64_t> parents,
                                                             std::span<const int64_t> tokens)>;

// Returns one to `beams` hypotheses for each clip, best first, of at most a token a frame. All
// clips share each call of `next`. CTC scores each prefix as in Watanabe et al. 2017.
std::vector<std::vector<Hypothesis>> AttentionBeamSearch(NextTokenScores next,
                                                         std::span<const FrameScores> clips,
                                                         int64_t beams, double ctc_weight);

// Ranks CTC's hypotheses anew, given the decoder's score of each (Zhang et al. 2020).
std::vector<Hypothesis> Rescore(std::vector<Hypothesis> hypotheses,
                                std::span<const double> attention_scores, double ctc_weight);

}  // namespace lockstep
