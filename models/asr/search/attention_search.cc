#include "models/asr/search/attention_search.h"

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

}  // namespace

std::vector<Hypothesis> AttentionBeamSearch(NextTokenScores next, const FrameScores& ctc,
                                            int64_t beams, double ctc_weight) {
  // CTC may prefer a token that the decoder ranks a little lower.
  const int64_t tried = ctc_weight > 0 ? beams + (beams + 1) / 2 : beams;
  std::vector<Beam> kept{{.ctc = CtcPrefix::Empty(ctc)}};
  for (int64_t length = 0; !std::ranges::all_of(kept, &Beam::ended); ++length) {
    std::vector<int64_t> parents;
    std::vector<int> last_tokens;
    for (const Beam& beam : kept) {
      if (beam.ended) continue;
      parents.push_back(beam.parent);
      last_tokens.push_back(length == 0 ? ctc.blank : beam.hypothesis.tokens.back());
    }
    const std::vector<float> all_scores = next(parents, last_tokens);
    std::vector<Beam> candidates;
    for (int64_t row = 0; const Beam& beam : kept) {
      if (beam.ended) {
        candidates.push_back(beam);
        continue;
      }
      const auto scores = std::span(all_scores).subspan(row * ctc.tokens, ctc.tokens);
      std::vector<int> tokens = BestTokens(scores, length < ctc.frames() ? tried : 0);
      if (std::ranges::count(tokens, ctc.blank) == 0) tokens.push_back(ctc.blank);
      for (const int token : tokens) {
        candidates.push_back(Extend(beam, token, scores[token], ctc, ctc_weight));
        candidates.back().parent = row;
      }
      ++row;
    }
    std::ranges::stable_sort(candidates, std::greater(),
                             [](const Beam& beam) { return beam.hypothesis.score; });
    while (std::ssize(candidates) > beams ||
           (candidates.size() > 1 && candidates.back().hypothesis.score == kImpossible)) {
      candidates.pop_back();
    }
    kept = std::move(candidates);
  }
  std::vector<Hypothesis> best(kept.size());
  std::ranges::transform(kept, best.begin(), &Beam::hypothesis);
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
