#include "models/search/ctc_search.h"

#include <functional>
#include <map>
#include <utility>

namespace lockstep {
namespace {

// Numbers the prefixes, so that none is copied or compared. 0 is the empty one.
class PrefixTree {
 public:
  int Extended(int prefix, int token) {
    const auto [child, is_new] = children_.try_emplace({prefix, token}, nodes_.size());
    if (is_new) nodes_.push_back({prefix, token});
    return child->second;
  }

  int LastToken(int prefix) const { return nodes_[prefix].token; }

  std::vector<int> Tokens(int prefix) const {
    std::vector<int> tokens;
    for (; prefix != 0; prefix = nodes_[prefix].parent) tokens.push_back(nodes_[prefix].token);
    std::ranges::reverse(tokens);
    return tokens;
  }

 private:
  struct Node {
    int parent;
    int token;
  };

  std::vector<Node> nodes_{{0, -1}};
  std::map<std::pair<int, int>, int> children_;
};

// Of the paths that write a prefix, by how they end.
struct Paths {
  double in_blank = kImpossible;
  double in_token = kImpossible;

  double Total() const { return LogAdd(in_blank, in_token); }
};

void Add(double& sum, double score) { sum = LogAdd(sum, score); }

}  // namespace

bool CtcFits(std::span<const int> target, int64_t frames) {
  int64_t needed = std::ssize(target);
  for (size_t i = 1; i < target.size(); ++i) needed += target[i] == target[i - 1] ? 1 : 0;
  return frames >= std::max<int64_t>(needed, 1);
}

Hypothesis CtcGreedy(const FrameScores& scores) {
  Hypothesis best;
  int previous = scores.blank;
  for (int64_t frame = 0; frame < scores.frames(); ++frame) {
    const std::span<const float> row = scores[frame];
    const auto token = static_cast<int>(std::ranges::max_element(row) - row.begin());
    if (token != std::exchange(previous, token) && token != scores.blank)
      best.tokens.push_back(token);
    best.score += row[token];
  }
  return best;
}

std::vector<Hypothesis> CtcPrefixBeamSearch(const FrameScores& scores, int64_t beams) {
  PrefixTree tree;
  std::vector<std::pair<int, Paths>> beam{{0, {.in_blank = 0}}};
  for (int64_t frame = 0; frame < scores.frames(); ++frame) {
    const std::span<const float> row = scores[frame];
    const std::vector<int> candidates = BestTokens(row, beams);
    std::map<int, Paths> next;
    for (const auto& [prefix, paths] : beam) {
      const double total = paths.Total();
      const int last = tree.LastToken(prefix);
      Add(next[prefix].in_blank, total + row[scores.blank]);
      if (prefix != 0) Add(next[prefix].in_token, paths.in_token + row[last]);
      for (const int token : candidates) {
        const double score = (token == last ? paths.in_blank : total) + row[token];
        if (token != scores.blank && score != kImpossible)
          Add(next[tree.Extended(prefix, token)].in_token, score);
      }
    }
    beam.assign(next.begin(), next.end());
    std::ranges::stable_sort(beam, std::greater(),
                             [](const auto& entry) { return entry.second.Total(); });
    if (std::ssize(beam) > beams) beam.resize(beams);
  }
  std::vector<Hypothesis> best;
  best.reserve(beam.size());
  for (const auto& [prefix, paths] : beam)
    best.push_back({.tokens = tree.Tokens(prefix), .score = paths.Total()});
  return best;
}

std::vector<FrameSpan> CtcAlign(const FrameScores& scores, std::span<const int> tokens) {
  const int64_t frames = scores.frames();
  const int64_t count = std::ssize(tokens);
  std::vector<FrameSpan> spans(count);
  if (!CtcFits(tokens, frames)) {
    for (int64_t i = 0; i < count; ++i) spans[i] = {i * frames / count, (i + 1) * frames / count};
    return spans;
  }
  // The odd states are the tokens, and the even ones the blanks around them.
  const int64_t states = 2 * count + 1;
  std::vector<double> best(states, kImpossible);
  best[0] = 0;
  std::vector<uint8_t> advances(frames * states);
  for (int64_t frame = 0; frame < frames; ++frame) {
    for (int64_t state = states - 1; state >= 0; --state) {
      const bool is_token = state % 2 == 1;
      const bool may_skip = is_token && state > 1 && tokens[state / 2] != tokens[state / 2 - 1];
      uint8_t advance = state > 0 && best[state - 1] > best[state] ? 1 : 0;
      if (may_skip && best[state - 2] > best[state - advance]) advance = 2;
      advances[frame * states + state] = advance;
      best[state] =
          best[state - advance] + scores[frame][is_token ? tokens[state / 2] : scores.blank];
    }
  }
  int64_t state = count > 0 && best[states - 2] > best[states - 1] ? states - 2 : states - 1;
  for (int64_t frame = frames - 1; frame >= 0; state -= advances[frame-- * states + state]) {
    if (state % 2 == 1) spans[state / 2] = {frame, std::max(spans[state / 2].end, frame + 1)};
  }
  return spans;
}

}  // namespace lockstep
