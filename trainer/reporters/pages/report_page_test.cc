#include "trainer/reporters/pages/report_page.h"

#include <absl/strings/str_cat.h>
#include <gmock/gmock.h>

namespace lockstep {
namespace {

using testing::HasSubstr;
using testing::Not;

std::string ChartOf(const std::vector<double>& values) {
  Curve curve("dev wer");
  for (double step = 0; const double value : values) curve.Add({step++, value});
  return Chart(std::array{&std::as_const(curve)});
}

TEST(ReportPage, ShowsTheFirstOutputsTheLastAndAFewBetween) {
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
  const std::string html = page.Html({});
  for (const char* shown : {"Start<td class=\"text\">&lt;text 0&gt;", "text 64", "text 320",
                            "text 333", "&lt;word333", "the same"})
    EXPECT_THAT(html, HasSubstr(shown));
  for (const char* hidden : {"text 32&", "text 332", "word332", "<id>", "<text "})
    EXPECT_THAT(html, Not(HasSubstr(hidden)));
}

TEST(ReportPage, TakesALogAxisWhereLateProgressWouldVanish) {
  EXPECT_THAT(ChartOf({100, 30, 5, 4}), HasSubstr("log scale"));
  EXPECT_THAT(ChartOf({100, 30, 1, 0}), AllOf(HasSubstr("log scale"), Not(HasSubstr("nan"))));
  EXPECT_THAT(ChartOf({30, 28, 25, 24}), Not(HasSubstr("log scale")));
  EXPECT_THAT(ChartOf({1, 20, 30, 35}), Not(HasSubstr("log scale")));
  EXPECT_THAT(ChartOf({0}), AllOf(Not(HasSubstr("nan")), Not(HasSubstr("inf"))));
}

TEST(ReportPage, MarksTheBestStepAndTheWordsThatDiffer) {
  ReportPage page("runs/<a>", {{"prefix", "<b>"}});
  page.Add({{"step", 4}, {"split", "dev"}, {"wer", 50.0}});
  DevSummary best{.step = 4, .metric = "WER", .worst = {{"u1", "turn it <on>", "turn <off>"}}};
  std::string html = page.Html({.start = "WER 40.00", .best = best, .is_start_unbeaten = true});
  for (const char* shown : {"<h1>runs/&lt;a&gt;", "--prefix<td>&lt;b&gt;", "class=\"best\"",
                            "turn <del>it</del> <del>&lt;on&gt;</del>",
                            "turn <ins>&lt;off&gt;</ins>", "WER 40.00", "No step has beaten"})
    EXPECT_THAT(html, HasSubstr(shown));

  best.metric = "rougeL";
  best.worst = {{"d1", "Cats chase mice.", "Mice flee cats", 0, "A <story> of cats."}};
  html = page.Html({.best = best});
  for (const char* shown :
       {"Cats <del>chase</del> mice.", "Mice <ins>flee</ins> cats", "A &lt;story&gt;"})
    EXPECT_THAT(html, HasSubstr(shown));
  EXPECT_THAT(html, Not(HasSubstr("No step has beaten")));
}

}  // namespace
}  // namespace lockstep
