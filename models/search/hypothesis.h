// What the searches take and give. None of them needs LibTorch.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numeric>
#include <optional>
#include <span>
#include <vector>

#include "base/portable_math.h"

namespace lockstep {

inline constexpr double kImpossible = -std::numeric_limits<double>::infinity();

// One clip's CTC log-probabilities.
struct FrameScores {
  std::span<const float> values;  // [frame, token]
  int64_t tokens;
  int blank;

  int64_t frames() const { return std::ssize(values) / tokens; }
  std::span<const float> operator[](int64_t frame) const {
    return values.subspan(frame * tokens, tokens);
  }
};

// Scores are natural logarithms.
struct Hypothesis {
  std::vector<int> tokens;
  double score = 0;
  // These two are set if the score is their weighted mean.
  std::optional<double> ctc_score;
  std::optional<double> attention_score;
};

inline double LogAdd(double a, double b) {
  if (a < b) std::swap(a, b);
  return b == kImpossible ? a : a + portable::Log(1 + portable::Exp(b - a));
}

// Returns the `count` best tokens, the best first. Of two with equal scores, the lower token comes
// first.
inline std::vector<int> BestTokens(std::span<const float> scores, int64_t count) {
  std::vector<int> tokens(scores.size());
  std::iota(tokens.begin(), tokens.end(), 0);
  count = std::min(count, std::ssize(tokens));
  std::ranges::partial_sort(tokens, tokens.begin() + count, {},
                            [&](int token) { return std::pair(-scores[token], token); });
  tokens.resize(count);
  return tokens;
}

}  // namespace lockstep
