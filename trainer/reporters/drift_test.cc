#include <gmock/gmock.h>

#include "trainer/reporters/drift.h"

namespace lockstep {
namespace {

// The first `count` of 50 texts are `some`.
std::vector<std::string> Texts(size_t count, const std::string& some, const std::string& others) {
  std::vector texts(count, some);
  texts.resize(50, others);
  return texts;
}

TEST(Drift, IsAMoveAwayFromTheReferences) {
  const auto references = Texts(38, "#Person1# asks.", "They talk.");
  const WordShares start = SharesOfWords(Texts(40, "#Person1#'s idea.", "They talk."));
  const std::vector<DriftedWord> drift =
      FindDrift(start, Texts(40, "#Person2# asks", "They talk."), references);
  ASSERT_EQ(drift.size(), 3);
  EXPECT_EQ(drift[0].word, ".");
  EXPECT_EQ(drift[1].word, "Person2");
  EXPECT_EQ(drift[2].Describe(),
            "'Person1' is in 0% of the dev outputs. It was in 80% at the start, and is in 76% of "
            "the references.");
  EXPECT_THAT(FindDrift(start, references, references), testing::IsEmpty());
  EXPECT_THAT(FindDrift(start, {{"one text"}}, {{"They talk."}}), testing::IsEmpty());
}

}  // namespace
}  // namespace lockstep
