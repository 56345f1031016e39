#include "eval/metrics.h"

#include <gtest/gtest.h>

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
