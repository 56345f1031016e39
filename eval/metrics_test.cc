#include "eval/metrics.h"

#include <absl/strings/str_cat.h>
#include <gtest/gtest.h>

#include <array>

#include "base/random.h"
#include "base/text.h"
#include "eval/edit_distance.h"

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

TEST(WordErrors, DividesLast) {
  EXPECT_EQ(Wer({{"a b c d", "a b c x"}, {"e", "x"}}), 40);
  EXPECT_EQ(Wer({{"a b", "a b"}, {"", "x"}, {"", ""}}), 50);
}

TEST(CharacterErrors, CountsCodePointsAndSpaces) {
  EXPECT_EQ(CharacterErrors("今天天气好", "今天天汽好").Percent(), 20);
  EXPECT_EQ(CharacterErrors("ab c", "abc").Percent(), 25);
  EXPECT_EQ(CharacterErrors("kitten", "sitting").sum, 3);
}

}  // namespace
}  // namespace lockstep
