#include <absl/strings/str_cat.h>
#include <gmock/gmock.h>

#include "trainer/reporters/report_page.h"

namespace lockstep {
namespace {

using testing::HasSubstr;
using testing::Not;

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

TEST(Drift, ThePageShowsTheFirstOutputsTheLastAndAFewBetween) {
  ReportPage page("run");
  for (int step = 0; step <= 333; ++step) {
    const std::vector<DevOutput> outputs = {{"<id>", "said", absl::StrCat("<text ", step, ">")},
                                            {"other", "said", "never changes"}};
    page.Add({{"step", step},
              {"split", "dev"},
              {kOutputsKey, outputs},
              {kDriftKey, std::vector<DriftedWord>{{absl::StrCat("<word", step)}}}});
  }
  page.Add({{"step", 334}, {"split", "dev"}, {kOutputsKey, {1, 2}}});
  const std::string html = page.Html(std::nullopt);
  for (const char* shown : {"Start<td class=\"text\">&lt;text 0&gt;", "text 64", "text 320",
                            "text 333", "&lt;word333", "the same"})
    EXPECT_THAT(html, HasSubstr(shown));
  for (const char* hidden : {"text 32&", "text 332", "word332", "<id>", "<text "})
    EXPECT_THAT(html, Not(HasSubstr(hidden)));
}

}  // namespace
}  // namespace lockstep
