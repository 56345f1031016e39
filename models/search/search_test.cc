#include <map>

#include "base/random.h"
#include "base/testing/status_matchers.h"
#include "data/tokenizers/vocabulary.h"
#include "models/search/attention_search.h"
#include "models/search/segments.h"
#include "models/search/timed_words.h"

namespace lockstep {
namespace {

using Tokens = std::vector<int>;
using testing::ElementsAre;

constexpr int kTokens = 3;

std::vector<float> Logs(std::vector<float> probabilities) {
  for (float& value : probabilities) value = std::log(value);
  return probabilities;
}

std::vector<float> RandomRows(int rows, RandomKey key) {
  std::vector<float> values;
  for (int row = 0; row < rows; ++row) {
    const float a = key.With(row).Uniform();
    const float b = key.With(row).With(1).Uniform() * (1 - a);
    values.insert(values.end(), {a, b, 1 - a - b});
  }
  return Logs(values);
}

// Each text's log-probability, from every path in turn.
std::map<Tokens, double> AllTexts(const FrameScores& scores) {
  std::map<Tokens, double> texts;
  for (int path = 0; path < std::pow(kTokens, scores.frames()); ++path) {
    Tokens text;
    double score = 0;
    for (int frame = 0, rest = path, last = scores.blank; frame < scores.frames();
         ++frame, rest /= kTokens) {
      const int token = rest % kTokens;
      if (token != last && token != scores.blank) text.push_back(token);
      score += scores[frame][last = token];
    }
    double& sum = texts.try_emplace(text, kImpossible).first->second;
    sum = LogAdd(sum, score);
  }
  return texts;
}

// A decoder whose next token depends on all before it.
struct FakeDecoder {
  static std::vector<float> After(const Tokens& prefix) {
    return RandomRows(1, RandomKey(7).WithAll(prefix));
  }

  static double Score(Tokens text) {
    double score = After(text)[0];
    for (; !text.empty(); text.pop_back())
      score += After({text.begin(), text.end() - 1})[text.back()];
    return score;
  }

  std::vector<Hypothesis> Search(const FrameScores& ctc, int64_t beams, double ctc_weight) {
    const auto next = [&](std::span<const int64_t> parents, std::span<const int64_t> tokens) {
      const std::vector<Tokens> before = std::exchange(rows, {});
      std::vector<float> scores;
      for (size_t row = 0; row < parents.size(); ++row) {
        rows.push_back(before[parents[row]]);
        if (tokens[row] != 0) rows.back().push_back(tokens[row]);
        std::ranges::copy(After(rows.back()), std::back_inserter(scores));
      }
      return scores;
    };
    return AttentionBeamSearch(next, {&ctc, 1}, beams, ctc_weight).at(0);
  }

  std::vector<Tokens> rows{{}};
};

TEST(CtcSearch, GreedyMergesRepeatsButNotAcrossABlank) {
  std::vector<float> values;
  for (const int best : {1, 1, 0, 1, 2, 2}) {
    for (int token = 0; token < kTokens; ++token) values.push_back(token == best ? 0 : -9);
  }
  const FrameScores scores{values, kTokens, 0};
  EXPECT_THAT(CtcGreedy(scores).tokens, ElementsAre(1, 1, 2));
  EXPECT_THAT(CtcAlign(scores, Tokens{1, 1, 2}),
              ElementsAre(FrameSpan{0, 2}, FrameSpan{3, 4}, FrameSpan{4, 6}));
  EXPECT_THAT(CtcGreedy({values, kTokens, /*blank=*/2}).tokens, ElementsAre(1, 0, 1));
}

TEST(CtcSearch, TheBestTextIsNotTheBestPathOnPaper) {
  // Two blanks have 0.36. The three paths that write the token have 0.16 + 0.24 + 0.24.
  const std::vector<float> values = Logs({0.6, 0.4, 0.6, 0.4});
  EXPECT_THAT(CtcGreedy({values, 2, 0}).tokens, ElementsAre());
  const std::vector<Hypothesis> best = CtcPrefixBeamSearch({values, 2, 0}, 5);
  ASSERT_EQ(best.size(), 2);
  EXPECT_THAT(best[0].tokens, ElementsAre(1));
  EXPECT_NEAR(std::exp(best[0].score), 0.64, 1e-6);
  EXPECT_NEAR(std::exp(best[1].score), 0.36, 1e-6);
}

TEST(CtcSearch, AWideBeamScoresEveryTextExactly) {
  for (int seed = 0; seed < 20; ++seed) {
    const std::vector<float> values = RandomRows(5, RandomKey(seed));
    const FrameScores scores{values, kTokens, seed % kTokens};
    const std::map<Tokens, double> texts = AllTexts(scores);
    const std::vector<Hypothesis> best = CtcPrefixBeamSearch(scores, 100);
    EXPECT_EQ(best.size(), texts.size());
    EXPECT_TRUE(std::ranges::is_sorted(best, std::greater(), &Hypothesis::score));
    for (const Hypothesis& one : best) EXPECT_NEAR(one.score, texts.at(one.tokens), 1e-9);
  }
}

TEST(AttentionSearch, AWideBeamFindsTheBestJointScore) {
  for (int seed = 0; seed < 20; ++seed) {
    const std::vector<float> values = RandomRows(5, RandomKey(seed));
    const FrameScores ctc{values, kTokens, 0};
    const std::map<Tokens, double> texts = AllTexts(ctc);
    const auto joint = [&](const Tokens& text) {
      return 0.7 * texts.at(text) + 0.3 * FakeDecoder::Score(text);
    };
    const std::vector<Hypothesis> best = FakeDecoder().Search(ctc, 100, 0.7);
    EXPECT_EQ(best.size(), texts.size());
    EXPECT_TRUE(std::ranges::is_sorted(best, std::greater(), &Hypothesis::score));
    for (const Hypothesis& one : best) EXPECT_NEAR(one.score, joint(one.tokens), 1e-9);

    const std::vector<Hypothesis> first_pass = CtcPrefixBeamSearch(ctc, 100);
    std::vector<double> scores(first_pass.size());
    std::ranges::transform(first_pass, scores.begin(), FakeDecoder::Score, &Hypothesis::tokens);
    EXPECT_EQ(Rescore(first_pass, scores, 0.7)[0].tokens, best[0].tokens);
  }
}

TEST(AttentionSearch, WithoutCtcItEndsAtTheLastFrame) {
  const std::vector<float> values = RandomRows(2, RandomKey(0));
  const std::vector<Hypothesis> best = FakeDecoder().Search({values, kTokens, 0}, 100, 0);
  EXPECT_EQ(best.size(), 1 + 2 + 4);
  for (const Hypothesis& one : best) EXPECT_NEAR(one.score, FakeDecoder::Score(one.tokens), 1e-9);
}

TEST(TimedWords, AWordLastsFromItsFirstTokenToItsLast) {
  const auto vocabulary = Must(BuildVocabulary({}, {"ab c天气"}));
  const std::vector<FrameSpan> spans{{1, 2}, {3, 5}, {5, 6}, {8, 9}, {9, 10}, {12, 13}};
  EXPECT_THAT(
      TimeWords(*vocabulary, vocabulary->Encode("ab c天气"), spans, std::vector<float>(6), 0.5),
      ElementsAre(TimedWord{"ab", 0.5, 2.5}, TimedWord{"c", 4, 4.5}, TimedWord{"天", 4.5, 5, true},
                  TimedWord{"气", 6, 6.5, true}));
}

TEST(TimedWords, AWordsConfidenceIsTheGeometricMeanOfItsTokens) {
  const auto vocabulary = Must(BuildVocabulary({}, {"ab"}));
  const std::vector<FrameSpan> spans(2);
  const std::vector<float> scores{std::log(0.9F), std::log(0.1F)};
  EXPECT_NEAR(TimeWords(*vocabulary, vocabulary->Encode("ab"), spans, scores, 1).at(0).confidence,
              0.3, 1e-6);
}

TEST(TimedWords, WarpingGivesEachTokenTheFramesThatItScoresHighest) {
  const std::vector<float> scores{1, 1, -1, -1, -1, /**/ -1, -1, 1, -1, -1, /**/ -1, -1, -1, 1, 1};
  EXPECT_THAT(WarpTokens(scores, 5),
              ElementsAre(FrameSpan{0, 2}, FrameSpan{2, 3}, FrameSpan{3, 5}));
  EXPECT_THAT(WarpTokens(std::span(scores).first(2), 1),
              ElementsAre(FrameSpan{0, 0}, FrameSpan{0, 1}));
}

TEST(Segments, EndAtSentencesAtPausesAndBeforeTheyGrowTooLong) {
  std::vector<TimedWord> words{{"Yes.", 0, 1.5}, {"So", 1.5, 2, false, 0.5}, {"on", 2, 2.5}};
  for (int i = 0; i < 20; ++i)
    words.push_back({i == 10 ? "word," : "word", 4 + 0.25 * i, 4.25 + 0.25 * i});
  const Json segments = DescribeWords(words, {})["segments"];
  ASSERT_EQ(segments.size(), 4);
  EXPECT_EQ(segments[0]["text"], "Yes.");
  EXPECT_EQ(segments[1],
            (Json{{"start", 1.5}, {"end", 2.5}, {"text", "So on"}, {"confidence", 0.75}}));
  EXPECT_EQ(segments[2]["end"], 6.75) << "a long stretch is cut at its comma";
}

TEST(Segments, NoneStartsWithAClosingMark) {
  std::vector<TimedWord> words(43);
  for (int i = 0; i < 43; ++i) words[i] = {i < 42 ? "好" : "。", 0.1 * i, 0.1 * (i + 1), true};
  EXPECT_EQ(DescribeWords(words, {})["segments"].back()["text"], "好。");
}

TEST(TimedWords, AWordLosesTheNoiseThatItHasTakenIn) {
  std::vector<TimedWord> words{{"Good", 0, 20}, {"day.", 20, 25}, {"So", 25, 29}, {"long", 29, 31}};
  ShortenStretched(words);
  EXPECT_EQ(
      words,
      (std::vector<TimedWord>{
          {"Good", 20 - 0.6, 20}, {"day.", 20, 20 + 0.6}, {"So", 29 - 0.6, 29}, {"long", 29, 31}}));
}

TEST(TimedWords, WindowsCoverTheRecordingAndOverlap) {
  for (const int64_t samples : {10'000, 10'001, 18'000, 18'001, 3'600'000}) {
    const std::vector<AudioClip> windows =
        CutIntoWindows({.sample_rate = 1000, .samples = samples}, 10);
    int64_t end = 2000;
    for (const AudioClip& window : windows) {
      EXPECT_EQ(window.start, end - 2000);
      EXPECT_LE(window.samples, 10'000);
      end = window.start + window.samples;
    }
    EXPECT_EQ(end, samples);
  }
}

TEST(TimedWords, AWordInTheMiddleOfTheOverlapComesOnce) {
  // The two windows place "b" on either side of the middle, 9, and each garbles its own edge.
  std::vector<TimedWord> words{{"a", 8.0, 8.5}, {"b", 8.8, 9.1}, {"?", 9.8, 10}};
  Stitch(words, std::vector<TimedWord>{{"?", 8, 8.4}, {"b", 8.9, 9.2}, {"c", 9.8, 10.4}}, 8, 10);
  EXPECT_THAT(words, ElementsAre(TimedWord{"a", 8.0, 8.5}, TimedWord{"b", 8.8, 9.1},
                                 TimedWord{"c", 9.8, 10.4}));
}

}  // namespace
}  // namespace lockstep
