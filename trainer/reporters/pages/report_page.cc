#include "trainer/reporters/pages/report_page.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

#include "trainer/reporters/pages/html.h"
#include "trainer/reporters/pages/word_differences.h"

namespace lockstep {
namespace {

std::string Overview(const RunScores& scores) {
  TextTable table = {{"Model", "Step", "Dev scores"}};
  if (scores.start) table.push_back({"The start", "0", *scores.start});
  if (scores.best) table.push_back({"best/", absl::StrCat(scores.best->step), scores.best->text});
  if (scores.average) table.push_back({"average/", "", *scores.average});
  if (table.size() == 1)
    return "<p>Scores and examples appear after an evaluation on <code>--dev</code>.\n";
  const bool warns = scores.best && scores.is_start_unbeaten;
  return TableAsHtml(table) +
         (warns ? "<p class=\"notice\">No step has beaten the model from which the run started.\n"
                : "");
}

std::string AllScores(const Json& scores) {
  TextTable table = {{"Key", "Value"}};
  for (const auto& [name, value] : scores.items()) {
    table.push_back({name, value.is_number_float() ? absl::StrFormat("%.3f", value.get<double>())
                                                   : AsText(value)});
  }
  return TableAsHtml(table);
}

std::string WorstExamples(const DevSummary& summary) {
  if (summary.worst.empty()) return "<p>Every dev output is right.\n";
  const bool is_transcript = summary.metric == "WER" || summary.metric == "CER";
  std::string html =
      absl::StrCat("<p>Words that the model <del>missed</del> or <ins>added</ins> are marked.",
                   is_transcript ? " The texts are normalized as they are for the score." : "",
                   "\n<div class=\"tiles\">\n");
  for (const DevOutput& output : summary.worst) {
    const MarkedTexts marked =
        (is_transcript ? MarkErrors : MarkUnsharedWords)(output.reference, output.text);
    absl::StrAppend(
        &html,
        ExampleHeading(absl::StrFormat("%s: %s %.1f", output.id, summary.metric, output.score),
                       output.source),
        ExampleRow("Reference", marked.reference), ExampleRow("Model", marked.output),
        "</table>\n");
  }
  return html + "</div>\n";
}

}  // namespace

void ReportPage::Add(const Json& record) {
  reached_ = absl::StrCat("The run has reached step ", record.at("step").dump(), ", in epoch ",
                          record.value("epoch", Json()).dump(), ".");
  history_.Add(record);
  AddToCurves(record, curves_);
}

std::string ReportPage::Html(const RunScores& scores) const {
  const std::optional<DevSummary>& best = scores.best;
  std::string html = absl::StrCat(
      "<p>", Escaped(reached_), "\n", Overview(scores), "<h2>Curves</h2>\n",
      best ? "<p>The dashed line marks the best step.\n" : "", "<div class=\"tiles\">\n");
  for (const Curve& curve : curves_)
    html += Chart(std::array{&curve}, best ? std::optional(best->step) : std::nullopt);
  html += "</div>\n" + history_.Html(best ? best->samples : std::vector<DevOutput>());
  if (best) {
    absl::StrAppend(&html, "<h2>The best model's worst examples</h2>\n", WorstExamples(*best),
                    "<h2>The best model's dev scores</h2>\n", AllScores(best->scores));
  }
  TextTable flags = {{"Flag", "Value"}};
  for (const auto& [name, value] : flags_) flags.push_back({"--" + name, value});
  absl::StrAppend(&html,
                  "<h2>Flags</h2>\n<p>These flags were given, or have a default of the model's "
                  "own. <code>flags.txt</code> has "
                  "all flags.\n",
                  TableAsHtml(flags));
  return Page(name_, html);
}

}  // namespace lockstep
