#include "eval/evaluation_report.h"

#include <absl/strings/str_split.h>

#include <numeric>

#include "base/file.h"
#include "base/status.h"
#include "data/records/field_names.h"
#include "data/records/records.h"
#include "eval/scoring/bootstrap.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

constexpr std::array kFiles = {"hypotheses.jsonl", "ref.trn", "hyp.trn", "timings.json",
                               "scores.json"};

// Whether the file is one that an earlier evaluation wrote.
bool IsOurs(const fs::path& file) {
  if (file.extension() == ".trn") {
    const absl::StatusOr<Json> scores = ReadJsonObject(file.parent_path() / "scores.json");
    return scores.ok() && scores->contains("confusions") &&
           IsOurs(file.parent_path() / "scores.json");
  }
  const absl::StatusOr<Json> json = file.extension() == ".json"
                                        ? ReadJsonObject(file)
                                        : ParseJsonObject(FirstLine(file).value_or(""));
  const Names keys = file.stem() == "scores"    ? Names{"loss", "examples", "intervals"}
                     : file.stem() == "timings" ? Names{"seconds"}
                                                : Names{"id", "text", "reference"};
  return json.ok() && NamesIn(*json, keys) == keys;
}

}  // namespace

EvaluationReport::EvaluationReport(const Evaluation& evaluation, const Scorer& scorer,
                                   const Dataset& dataset, const Subject& subject,
                                   std::optional<double> seconds)
    : evaluation_(evaluation), dataset_(dataset), scores_(evaluation.ToJson()) {
  scores_.update({{"model", subject.model}, {"data", subject.corpus}});
  if (!subject.model_commit.empty()) scores_["model_commit"] = subject.model_commit;
  if (Json flags = scorer.ScoreFlags(); !flags.empty()) scores_[kScoreFlagsKey] = std::move(flags);
  if (seconds) timings_["seconds"] = *seconds;
  for (const Score& score : evaluation.scores) {
    const ConfidenceInterval interval = Bootstrap(score.examples, kDefaultResamples, RandomKey(0));
    scores_["intervals"][score.metric.name] = {interval.low, interval.high};
  }
  if (!evaluation.rewards.empty()) {
    std::vector<Tally> rewards;
    for (const int64_t example : evaluation.Kept())
      rewards.push_back(TallyForMean(evaluation.details[example][kRewardKey]));
    const ConfidenceInterval interval = Bootstrap(rewards, kDefaultResamples, RandomKey(0));
    scores_["intervals"].emplace(kRewardKey, Json{interval.low, interval.high});
    scores_.update(evaluation.reward_flags);
  }
  if (const LengthUnit unit = dataset.unit(); seconds && unit.name == "audio_seconds") {
    const double audio =
        std::accumulate(dataset.lengths().begin(), dataset.lengths().end(), 0.0) / unit.length;
    timings_.update({{unit.name, audio}, {"real_time_factor", *seconds / audio}});
  }
  if (!scores_.contains("wer")) return;
  for (const int64_t example : evaluation.Kept()) {
    utterances_.push_back({dataset.id(example), std::string(dataset.speaker(example)),
                           scorer.AsWords(dataset.references(example)[0]),
                           scorer.AsWords(evaluation.hypotheses[example])});
  }
  scores_.update(DescribeWordErrors(utterances_));
}

std::string EvaluationReport::AsText() const {
  std::string text = absl::StrCat(evaluation_.Kept().size(), " examples  ", evaluation_.Summary(),
                                  "\n95% intervals:");
  for (const Score& score : evaluation_.scores) {
    const Json& interval = scores_["intervals"][score.metric.name];
    absl::StrAppendFormat(&text, "  %s %.2f to %.2f", score.metric.label, interval[0].get<double>(),
                          interval[1].get<double>());
  }
  if (!evaluation_.rewards.empty()) {
    const Json& interval = scores_["intervals"][kRewardKey];
    absl::StrAppendFormat(&text, "  reward %.3f to %.3f", interval[0].get<double>(),
                          interval[1].get<double>());
  }
  absl::StrAppend(&text, "\n", SettingsAsText(scores_));
  if (timings_.contains("real_time_factor"))
    absl::StrAppendFormat(&text, "Real-time factor: %.3g\n",
                          timings_.value("real_time_factor", 0.0));
  return utterances_.empty() ? text : text + WordErrorsAsText(scores_);
}

absl::Status EvaluationReport::PrepareFolder(const fs::path& folder, std::string_view corpora) {
  Names paths = absl::StrSplit(corpora, ',');
  paths.emplace_back(corpora);
  for (const char* name : kFiles) {
    for (std::error_code ignored; const std::string& path : paths) {
      if (fs::equivalent(path, folder / name, ignored))
        return BadInput("the output ", name, " would overwrite --data; choose another --out");
    }
  }
  return MakeFolder(folder);
}

absl::Status EvaluationReport::Write(const fs::path& folder) const {
  for (const fs::path name : kFiles) {
    const bool is_written = name.extension() != ".trn" || !utterances_.empty();
    if (std::error_code ignored;
        is_written && !(fs::is_regular_file(folder / name, ignored) && IsOurs(folder / name)))
      RETURN_IF_ERROR(KeepEarlier(folder / name, "was not written by Lockstep"));
  }
  std::string lines;
  for (const int64_t example : evaluation_.Kept()) {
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
  if (!timings_.empty()) RETURN_IF_ERROR(WriteJson(folder / "timings.json", timings_));
  return WriteJson(folder / "scores.json", scores_);
}

}  // namespace lockstep
