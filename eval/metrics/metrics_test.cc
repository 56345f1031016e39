#include "eval/metrics/metrics.h"

#include <absl/strings/str_cat.h>
#include <gtest/gtest.h>

#include <array>
#include <numeric>

#include "base/random.h"
#include "base/text/text.h"
#include "eval/metrics/edit_distance.h"

namespace lockstep {
namespace {

double Wer(std::initializer_list<std::pair<const char*, const char*>> pairs) {
  Tally total;
  for (const auto& [reference, hypothesis] : pairs) total += WordErrors(reference, hypothesis);
  return total.Percent();
}

TEST(WordErrors, CountsTheFewestEdits) {
  EXPECT_EQ(WordErrors("a b c d", "b c x d e").sum, 3);
  EXPECT_EQ(WordErrors("a b", "").sum, 2);
  EXPECT_EQ(WordErrors(" a\tb ", "a b").sum, 0);
}

TEST(WordErrors, AreTheSameWithTheCommonEndsLeftOut) {
  const std::array<std::string_view, 7> pieces = {"a", "b", "é", "è", " ", " ", "\u00a0"};
  uint64_t draws = 0;
  const auto below = [&](int64_t limit) { return RandomKey(1).With(++draws).Below(limit); };
  const auto draw = [&] {
    std::string text;
    for (auto left = below(5); left > 0; --left) text += pieces[below(pieces.size())];
    return text;
  };
  for (int trial = 0; trial < 5000; ++trial) {
    const std::string start = draw();
    const std::string end = draw();
    const std::string said = absl::StrCat(start, draw(), end);
    const std::string heard = absl::StrCat(start, draw(), end);
    const Tally errors = WordErrors(said, heard);
    ASSERT_EQ(errors.sum, EditDistance(Words(said), Words(heard))) << said << '|' << heard;
    ASSERT_EQ(errors.count, std::ssize(Words(said))) << said;
  }
}

// The whole table, cell by cell.
int64_t PlainDistance(Units a, Units b) {
  std::vector<int64_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const std::string_view unit : a) {
    int64_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const int64_t paired = std::exchange(diagonal, row[j]) + (unit[0] == b[j - 1][0] ? 0 : 1);
      row[j] = std::min(paired, std::min(row[j], row[j - 1]) + 1);
    }
  }
  return row.back();
}

TEST(EditDistance, EqualsThePlainTableAlsoFarFromTheDiagonal) {
  uint64_t draws = 0;
  const auto below = [&](int64_t limit) { return RandomKey(2).With(++draws).Below(limit); };
  for (int trial = 0; trial < 200; ++trial) {
    const bool is_long = trial < 3;
    const auto draw = [&](int64_t size) {
      std::string text;
      while (std::ssize(text) < size) text += static_cast<char>('a' + below(is_long ? 20 : 3));
      return text;
    };
    // The long texts share a stretch that lies beyond the first, narrow band.
    const std::string shared = draw(is_long ? 2500 : below(100));
    const std::string said = draw(is_long ? 1200 * trial : below(100)) + shared + draw(below(50));
    const std::string heard = draw(below(50)) + shared + draw(is_long ? 1300 : below(100));
    const int64_t distance = PlainDistance(Characters(said), Characters(heard));
    ASSERT_EQ(EditDistance(Characters(said), Characters(heard)), distance) << trial;
    std::array<std::string, 2> sides;
    int64_t errors = 0;
    for (const AlignedPair& pair : Align(Characters(said), Characters(heard))) {
      sides[0] += pair.reference;
      sides[1] += pair.hypothesis;
      errors += pair.reference != pair.hypothesis ? 1 : 0;
    }
    ASSERT_EQ(errors, distance) << trial;
    ASSERT_EQ(sides, (std::array{said, heard}));
  }
}

TEST(WordErrors, DividesLast) {
  EXPECT_EQ(Wer({{"a b c d", "a b c x"}, {"e", "x"}}), 40);
  EXPECT_EQ(Wer({{"a b", "a b"}, {"", "x"}, {"", ""}}), 50);
}

TEST(Scorer, WarnsIfItsRulesRemoveWordsInParentheses) {
  const std::array<std::string, 3> references = {"a (spoken) aside", "a [noise] tag", "1) a list"};
  const auto warnings = [&](const TextRules& score_rules) {
    testing::internal::CaptureStderr();
    Scorer::Create({{"wer"}}, {}, {}, score_rules)->WarnOfUnseenText(3, [&](size_t example) {
      return std::span(&references[example], 1);
    });
    return testing::internal::GetCapturedStderr();
  };
  EXPECT_NE(warnings({.whisper_basic = true}).find("from 1 of the 3 references"),
            std::string::npos);
  EXPECT_EQ(warnings({.lower = true, .no_punctuation = true}), "");
}

TEST(CharacterErrors, CountsCodePointsAndSpaces) {
  EXPECT_EQ(CharacterErrors("今天天气好", "今天天汽好").Percent(), 20);
  EXPECT_EQ(CharacterErrors("ab c", "abc").Percent(), 25);
  EXPECT_EQ(CharacterErrors("kitten", "sitting").sum, 3);
}

}  // namespace
}  // namespace lockstep
