#include "eval/metrics/rouge.h"

#include <absl/strings/str_join.h>

#include "base/random.h"
#include "base/testing/status_matchers.h"
#include "eval/metrics/metrics.h"
#include "eval/metrics/porter_stemmer.h"
#include "eval/metrics/sentences.h"

namespace lockstep {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::Pointwise;

// In percent, for each type.
std::vector<double> F1(const std::vector<std::string>& references, std::string_view hypothesis,
                       const RougeOptions& options = {}) {
  std::vector<double> values;
  for (const Overlap& overlap : Rouge(references, hypothesis, options))
    values.push_back(100 * overlap.f1);
  return values;
}

auto Are(const std::vector<double>& expected) { return Pointwise(DoubleNear(0.005), expected); }

TEST(Rouge, SummaryLevelIgnoresTheOrderOfSentences) {
  EXPECT_THAT(F1({"a b\nc d"}, "c d\na b"), Are({100, 66.667, 50, 100}));
  EXPECT_EQ(F1({"Aa bb. Cc dd."}, "Cc dd. Aa bb.")[3], 50);
  EXPECT_EQ(F1({"Aa bb. Cc dd."}, "Cc dd. Aa bb.", {.split_sentences = true})[3], 100);
}

TEST(Rouge, StemsByDefault) {
  EXPECT_EQ(F1({"cats running"}, "cat runs")[0], 100);
  EXPECT_EQ(F1({"cats running"}, "cat runs", {.stem = false})[0], 0);
}

TEST(Rouge, ClipsRepeats) {
  EXPECT_THAT(F1({"a b"}, "a a a a"), Are({33.333, 0, 33.333, 33.333}));
  EXPECT_THAT(F1({"a b"}, ""), Are({0, 0, 0, 0}));
  EXPECT_THAT(F1({""}, ""), Are({0, 0, 0, 0}));
  const Overlap overlap = Rouge({{"a b"}}, "a a a a")[0];
  EXPECT_EQ(overlap.precision, 0.25);
  EXPECT_EQ(overlap.recall, 0.5);
}

TEST(Rouge, CombinesSeveralReferences) {
  EXPECT_EQ(F1({"a b", "c d"}, "a b")[0], 100);
  EXPECT_EQ(F1({"a b", "c d"}, "a b", {.references = RougeReferences::kMean})[0], 50);
  // The first has the words, and the second the order.
  const std::vector<std::string> references{"c b a", "a b x"};
  EXPECT_THAT(F1(references, "a b c"), Are({100, 50, 66.667, 66.667}));
  EXPECT_THAT(F1(references, "a b c", {.references = RougeReferences::kBestRouge1}),
              Are({100, 0, 33.333, 33.333}));
}

TEST(Rouge, OtherScriptsNeedTheUnicodeTokenizer) {
  for (const std::string text : {"今天天气好", "Сегодня хорошая погода", "आज मौसम अच्छा है"}) {
    EXPECT_THAT(F1({text}, text, {.tokenizer = RougeTokenizer::kUnicode}),
                Are({100, 100, 100, 100}));
    EXPECT_EQ(F1({text}, text)[0], 0);
    testing::internal::CaptureStderr();
    Must(Scorer::Create({{"rouge1"}})).WarnOfUnseenText(1, [&](size_t) {
      return std::span(&text, 1);
    });
    EXPECT_THAT(testing::internal::GetCapturedStderr(), testing::HasSubstr("sees no tokens"));
  }
}

TEST(RougeTokens, FollowTheScript) {
  const auto tokens = [](std::string_view text, RougeTokenizer tokenizer) {
    std::vector<std::string> found;
    ForEachRougeToken(text, tokenizer, true,
                      [&](const std::string& token) { found.push_back(token); });
    return absl::StrJoin(found, "|");
  };
  EXPECT_EQ(tokens("Naïve_CATS was 3.5 \u212a", RougeTokenizer::kAscii), "na|ve|cat|was|3|5|k");
  EXPECT_EQ(tokens("Naïve ＣＡＴＳ天气, ПОГОДА अच्छा", RougeTokenizer::kUnicode),
            "naïve|cat|天|气|погода|अच्छा");
}

TEST(Rouge, LongSubsequencesMatchThePlainTable) {
  for (int seed = 0; seed < 40; ++seed) {
    std::array<std::vector<int>, 2> texts;
    for (int side = 0; side < 2; ++side) {
      const RandomKey key = RandomKey(seed).With(side);
      for (int i = 0; i <= key.Below(200); ++i) texts[side].push_back(key.With(i).Below(2 + seed));
    }
    std::vector<int> row(texts[1].size() + 1);
    for (const int word : texts[0]) {
      const std::vector<int> above = row;
      for (size_t j = 1; j < row.size(); ++j)
        row[j] = word == texts[1][j - 1] ? above[j - 1] + 1 : std::max(above[j], row[j - 1]);
    }
    const RougeScores scores =
        Rouge({{absl::StrJoin(texts[0], " ")}}, absl::StrJoin(texts[1], " ") + "\nx");
    EXPECT_NEAR(scores[2].recall * texts[0].size(), row.back(), 1e-9);
    EXPECT_NEAR(scores[3].recall * texts[0].size(), row.back(), 1e-9);
  }
}

TEST(PorterStem, HasTheChangesOfNltk) {
  const std::pair<std::string, std::string> cases[] = {
      {"caresses", "caress"},       {"ponies", "poni"},          {"ties", "tie"},
      {"agreed", "agre"},           {"hopping", "hop"},          {"filing", "file"},
      {"happy", "happi"},           {"enjoy", "enjoy"},          {"dying", "die"},
      {"geology", "geolog"},        {"adoption", "adopt"},       {"controlling", "control"},
      {"generalizations", "gener"}, {"conditionally", "condit"}, {"using", "use"}};
  for (auto [word, stem] : cases) {
    PorterStem(word);
    EXPECT_EQ(word, stem);
  }
}

TEST(SplitSentences, KnowsAbbreviationsQuotesAndOtherScripts) {
  EXPECT_THAT(
      SplitSentences("Dr. Lee et al. got 3.5 (e.g. BERT). \"Why?\" he asked. no idea . ok\n\nNext"),
      ElementsAre("Dr. Lee et al. got 3.5 (e.g. BERT).", "\"Why?\" he asked.", "no idea .", "ok",
                  "Next"));
  EXPECT_THAT(SplitSentences("J. Doe left the U.S. The end."),
              ElementsAre("J. Doe left the U.S.", "The end."));
  EXPECT_THAT(SplitSentences("好。「是！」对"), ElementsAre("好。", "「是！」", "对"));
  EXPECT_THAT(SplitSentences(" \n"), ElementsAre());
}

}  // namespace
}  // namespace lockstep
