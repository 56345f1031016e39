#include "models/search/attention_search.h"

#include <functional>

namespace lockstep {
namespace {

// For each number of frames, the paths through so many that write just this prefix.
struct CtcPrefix {
  static CtcPrefix Empty(const FrameScores& ctc) {
    CtcPrefix empty{{0}, {0}};
    for (int64_t frame = 0; frame < ctc.frames(); ++frame)
      empty.in_blank.push_back(empty.in_blank.back() + ctc[frame][ctc.blank]);
    empty.total = empty.in_blank;
    return empty;
  }

  CtcPrefix Extended(const FrameScores& ctc, int token, bool repeats_last) const {
    CtcPrefix longer{{kImpossible}, {kImpossible}, kImpossible};
    double in_token = kImpossible;
    for (int64_t frame = 0; frame < ctc.frames(); ++frame) {
      const double entering = (repeats_last ? in_blank : total)[frame] + ctc[frame][token];
      longer.as_start = LogAdd(longer.as_start, entering);
      in_token = LogAdd(in_token + ctc[frame][token], entering);
      longer.in_blank.push_back(longer.total.back() + ctc[frame][ctc.blank]);
      longer.total.push_back(LogAdd(in_token, longer.in_blank.back()));
    }
    return longer;
  }

  std::vector<double> in_blank;  // Those that end in a blank.
  std::vector<double> total;
  double as_start = 0;  // Of all texts that begin with the prefix.
};

struct Beam {
  Hypothesis hypothesis;
  CtcPrefix ctc;
  int64_t parent = 0;
  bool ended = false;
};

void Weigh(Hypothesis& hypothesis, double ctc_weight) {
  hypothesis.score = (1 - ctc_weight) * hypothesis.attention_score.value_or(0) +
                     ctc_weight * hypothesis.ctc_score.value_or(0);
}

Beam Extend(const Beam& beam, int token, double score, const FrameScores& ctc, double ctc_weight) {
  Beam longer{.hypothesis = beam.hypothesis, .ended = token == ctc.blank};
  Hypothesis& hypothesis = longer.hypothesis;
  hypothesis.attention_score = hypothesis.attention_score.value_or(0) + score;
  if (ctc_weight > 0 && longer.ended) {
    hypothesis.ctc_score = beam.ctc.total.back();
  } else if (ctc_weight > 0) {
    longer.ctc = beam.ctc.Extended(ctc, token,
                                   !hypothesis.tokens.empty() && hypothesis.tokens.back() == token);
    hypothesis.ctc_score = longer.ctc.as_start;
  }
  if (!longer.ended) hypothesis.tokens.push_back(token);
  Weigh(hypothesis, ctc_weight);
  return longer;
}

// The beams of one clip. Those that have not ended each have a row of the decoder.
class Beams {
 public:
  Beams(const FrameScores& ctc, int64_t clip, int64_t width, double ctc_weight)
      : ctc_(ctc),
        width_(width),
        ctc_weight_(ctc_weight),
        kept_{{.ctc = CtcPrefix::Empty(ctc), .parent = clip}} {}

  void AddRows(std::vector<int64_t>& parents, std::vector<int64_t>& last_tokens) const {
    for (const Beam& beam : kept_) {
      if (beam.ended) continue;
      const std::vector<int>& tokens = beam.hypothesis.tokens;
      parents.push_back(beam.parent);
      last_tokens.push_back(tokens.empty() ? ctc_.blank : tokens.back());
    }
  }

  // Takes its rows of `all_scores` from `row` on, and moves `row` past them.
  void Advance(std::span<const float> all_scores, int64_t& row) {
    // CTC may prefer a token that the decoder ranks a little lower.
    const int64_t tried = ctc_weight_ > 0 ? width_ + (width_ + 1) / 2 : width_;
    std::vector<Beam> candidates;
    for (Beam& beam : kept_) {
      if (beam.ended) {
        candidates.push_back(std::move(beam));
        continue;
      }
      const auto scores = all_scores.subspan(row * ctc_.tokens, ctc_.tokens);
      const bool has_room = std::ssize(beam.hypothesis.tokens) < ctc_.frames();
      std::vector<int> tokens = BestTokens(scores, has_room ? tried : 0);
      if (std::ranges::count(tokens, ctc_.blank) == 0) tokens.push_back(ctc_.blank);
      for (const int token : tokens) {
        candidates.push_back(Extend(beam, token, scores[token], ctc_, ctc_weight_));
        candidates.back().parent = row;
      }
      ++row;
    }
    std::ranges::stable_sort(candidates, std::greater(),
                             [](const Beam& beam) { return beam.hypothesis.score; });
    while (std::ssize(candidates) > width_ ||
           (candidates.size() > 1 && candidates.back().hypothesis.score == kImpossible)) {
      candidates.pop_back();
    }
    kept_ = std::move(candidates);
  }

  std::vector<Hypothesis> Best() const {
    std::vector<Hypothesis> best(kept_.size());
    std::ranges::transform(kept_, best.begin(), &Beam::hypothesis);
    return best;
  }

 private:
  FrameScores ctc_;
  int64_t width_;
  double ctc_weight_;
  std::vector<Beam> kept_;
};

}  // namespace

std::vector<std::vector<Hypothesis>> AttentionBeamSearch(NextTokenScores next,
                                                         std::span<const FrameScores> clips,
                                                         int64_t beams, double ctc_weight) {
  std::vector<Beams> searches;
  for (const FrameScores& ctc : clips)
    searches.emplace_back(ctc, std::ssize(searches), beams, ctc_weight);
  while (true) {
    std::vector<int64_t> parents;
    std::vector<int64_t> last_tokens;
    for (const Beams& search : searches) search.AddRows(parents, last_tokens);
    if (parents.empty()) break;
    const std::vector<float> scores = next(parents, last_tokens);
    for (int64_t row = 0; Beams& search : searches) search.Advance(scores, row);
  }
  std::vector<std::vector<Hypothesis>> best(searches.size());
  std::ranges::transform(searches, best.begin(), &Beams::Best);
  return best;
}

std::vector<Hypothesis> Rescore(std::vector<Hypothesis> hypotheses,
                                std::span<const double> attention_scores, double ctc_weight) {
  for (size_t i = 0; Hypothesis& hypothesis : hypotheses) {
    hypothesis.ctc_score = hypothesis.score;
    hypothesis.attention_score = attention_scores[i++];
    Weigh(hypothesis, ctc_weight);
  }
  std::ranges::stable_sort(hypotheses, std::greater(), &Hypothesis::score);
  return hypotheses;
}

}  // namespace lockstep
