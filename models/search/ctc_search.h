// Searches in the output of CTC (Graves et al. 2006). The scores are not NaN.
#pragma once

#include <vector>

#include "models/search/hypothesis.h"

namespace lockstep {

// Says whether the target fits. It needs a frame for each token, and one more between equal
// neighbours.
bool CtcFits(std::span<const int> target, int64_t frames);

// Takes the best token of each frame, and drops repeats and blanks. The score is that of this one
// path.
Hypothesis CtcGreedy(const FrameScores& scores);

// Returns up to `beams` hypotheses, the best first (Hannun et al. 2014). A score sums the paths
// that stayed in the beam.
std::vector<Hypothesis> CtcPrefixBeamSearch(const FrameScores& scores, int64_t beams);

struct FrameSpan {
  int64_t begin;
  int64_t end;

  bool operator==(const FrameSpan&) const = default;
};

// Returns each token's frames on the best path that writes the tokens. If they do not fit, each
// gets an even share.
std::vector<FrameSpan> CtcAlign(const FrameScores& scores, std::span<const int> tokens);

}  // namespace lockstep
