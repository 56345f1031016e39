#include "trainer/reporters/output_history.h"

#include <absl/strings/str_cat.h>

#include "trainer/reporters/html.h"

namespace lockstep {

void OutputHistory::Add(const Json& record) {
  constexpr size_t kMostEvaluations = 10;
  Evaluation latest{evaluations_.empty() ? 0 : evaluations_.back().number + 1, record.at("step")};
  try {
    record.value(kOutputsKey, Json::array()).get_to(latest.outputs);
    if (latest.outputs.empty()) return;
    record.value(kDriftKey, Json::array()).get_to(drift_);
  } catch (const Json::exception&) {
    return;  // A record that was edited must not stop a resume.
  }
  const auto thin_out = [&] {
    std::erase_if(evaluations_, [&](const Evaluation& each) { return each.number % stride_ != 0; });
  };
  thin_out();
  if (evaluations_.size() == kMostEvaluations) {
    stride_ *= 2;
    thin_out();
  }
  evaluations_.push_back(std::move(latest));
}

std::string OutputHistory::TableOf(size_t example) const {
  const DevOutput& last = evaluations_.back().outputs[example];
  std::string html = absl::StrCat("<table>\n<caption class=\"text\">", Escaped(last.id),
                                  "</caption>\n<tr><th>Reference<td class=\"text\">",
                                  Escaped(last.reference), "\n");
  for (const std::string* before = nullptr; const Evaluation& evaluation : evaluations_) {
    if (example >= evaluation.outputs.size()) continue;
    const std::string& text = evaluation.outputs[example].text;
    absl::StrAppend(&html, "<tr><th>",
                    evaluation.step == 0 ? "Start" : absl::StrCat("Step&nbsp;", evaluation.step),
                    "<td class=\"text\">",
                    before != nullptr && *before == text ? "<i>the same</i>" : Escaped(text), "\n");
    before = &text;
  }
  return html + "</table>\n";
}

std::string OutputHistory::Html() const {
  if (evaluations_.empty()) return "";
  std::string html;
  if (!drift_.empty()) {
    html = "<h2>Drift since the start</h2>\n<ul>\n";
    for (const DriftedWord& word : drift_)
      absl::StrAppend(&html, "<li>", Escaped(word.Describe()), "\n");
    html += "</ul>\n";
  }
  html += "<h2>The same dev outputs over time</h2>\n<div class=\"tiles\">\n";
  for (size_t example = 0; example < evaluations_.back().outputs.size(); ++example)
    html += TableOf(example);
  return html + "</div>\n";
}

}  // namespace lockstep
