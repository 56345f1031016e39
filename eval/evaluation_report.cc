#include "eval/evaluation_report.h"

#include <numeric>

#include "base/file.h"
#include "base/status.h"
#include "eval/bootstrap.h"

namespace lockstep {

EvaluationReport::EvaluationReport(const Evaluation& evaluation, const Task& task,
                                   const Dataset& dataset, double seconds)
    : evaluation_(evaluation),
      dataset_(dataset),
      scores_(evaluation.ToJson()),
      timings_({{"seconds", seconds}}) {
  for (const Score& score : evaluation.scores) {
    const ConfidenceInterval interval = Bootstrap(score.examples, kDefaultResamples, RandomKey(0));
    scores_["intervals"][score.metric.name] = {interval.low, interval.high};
  }
  if (const LengthUnit unit = dataset.unit(); unit.name == "audio_seconds") {
    const double audio =
        std::accumulate(dataset.lengths().begin(), dataset.lengths().end(), 0.0) / unit.length;
    timings_.update({{unit.name, audio}, {"real_time_factor", seconds / audio}});
  }
  if (!scores_.contains("wer")) return;
  const TextRules rules = task.text_rules().value_or(TextRules());
  for (int64_t example = 0; const std::string& text : evaluation.hypotheses) {
    utterances_.push_back({dataset.id(example), std::string(dataset.speaker(example)),
                           rules.Spaced(dataset.references(example)[0]), rules.Spaced(text)});
    ++example;
  }
  scores_.update(DescribeWordErrors(utterances_));
}

std::string EvaluationReport::AsText() const {
  std::string text = absl::StrCat(evaluation_.hypotheses.size(), " examples  ",
                                  evaluation_.Summary(), "\n95% intervals:");
  for (const Score& score : evaluation_.scores) {
    const Json& interval = scores_["intervals"][score.metric.name];
    absl::StrAppendFormat(&text, "  %s %.2f to %.2f", score.metric.Label(),
                          interval[0].get<double>(), interval[1].get<double>());
  }
  absl::StrAppend(&text, "\n", SettingsAsText(scores_));
  if (timings_.contains("real_time_factor"))
    absl::StrAppendFormat(&text, "Real-time factor: %.3g\n",
                          timings_.value("real_time_factor", 0.0));
  return utterances_.empty() ? text : text + WordErrorsAsText(scores_);
}

absl::Status EvaluationReport::Write(const std::filesystem::path& folder) const {
  std::string lines;
  for (int64_t example = 0; example < std::ssize(evaluation_.hypotheses); ++example) {
    const std::span<const std::string> references = dataset_.references(example);
    Json output = evaluation_.Output(dataset_, example);
    output["reference"] = references.size() == 1 ? Json(references[0]) : Json(references);
    if (!dataset_.speaker(example).empty()) output["speaker"] = dataset_.speaker(example);
    lines += JsonLine(output);
  }
  RETURN_IF_ERROR(WriteFile(folder / "hypotheses.jsonl", lines));
  if (!utterances_.empty()) {
    RETURN_IF_ERROR(WriteFile(folder / "ref.trn", AsTrn(utterances_, &ScoredUtterance::reference)));
    RETURN_IF_ERROR(
        WriteFile(folder / "hyp.trn", AsTrn(utterances_, &ScoredUtterance::hypothesis)));
  }
  RETURN_IF_ERROR(WriteJson(folder / "timings.json", timings_));
  return WriteJson(folder / "scores.json", scores_);
}

}  // namespace lockstep
