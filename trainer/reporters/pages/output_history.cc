#include "trainer/reporters/pages/output_history.h"

#include <absl/strings/str_cat.h>

#include "trainer/reporters/pages/html.h"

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

std::string OutputHistory::TableOf(size_t example, std::string_view source) const {
  const DevOutput& last = evaluations_.back().outputs[example];
  std::string html =
      ExampleHeading(last.id, source) + ExampleRow("Reference", Escaped(last.reference));
  for (const std::string* before = nullptr; const Evaluation& evaluation : evaluations_) {
    if (example >= evaluation.outputs.size()) continue;
    const std::string& text = evaluation.outputs[example].text;
    html += ExampleRow(evaluation.step == 0 ? "Start" : absl::StrCat("Step ", evaluation.step),
                       before != nullptr && *before == text ? "<i>the same</i>" : Escaped(text));
    before = &text;
  }
  return html + "</table>\n";
}

std::string OutputHistory::Html(std::span<const DevOutput> samples) const {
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
    html += TableOf(example, example < samples.size() ? samples[example].source : "");
  return html + "</div>\n";
}

}  // namespace lockstep
