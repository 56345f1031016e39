#include "eval/evaluator.h"

#include <deque>

#include "base/program/progress_line.h"
#include "base/status.h"
#include "comm/map_in_order.h"
#include "data/batching/batch_plan.h"
#include "eval/batch_loader.h"
#include "models/nn/autocast.h"

namespace lockstep {
namespace {

Json ScoreMicroBatch(const Predictions& predictions, const Dataset& dataset,
                     const MicroBatch& micro_batch, const Scorer& scorer) {
  CHECK_EQ(predictions.texts.size(), micro_batch.examples.size());
  Json result = {
      {"texts", predictions.texts}, {"details", predictions.details}, {"lost", predictions.lost}};
  for (const LossSum& loss : predictions.losses) {
    result["losses"].push_back(
        Json::array({loss.count > 0 ? loss.sum.item<double>() : 0, loss.count}));
  }
  for (size_t i = 0; const int64_t example : micro_batch.examples) {
    Json& tallies = result["tallies"].emplace_back(Json::array());
    for (const Tally& tally : scorer.Tallies(dataset.references(example), predictions.texts[i++])) {
      tallies.push_back(Json::array({tally.sum, tally.count}));
    }
  }
  return result;
}

// Returns the result of ScoreMicroBatch for each micro-batch of the plan. A collective.
absl::StatusOr<std::vector<Json>> ScoreAll(Task& task, const Dataset& dataset,
                                           std::span<const MicroBatch> plan, const Scorer& scorer,
                                           Communicator& communicator,
                                           const EvaluationOptions& options) {
  ASSIGN_OR_RETURN(const int threads, ChooseLoaderThreads(options.loader_threads, communicator));
  BatchLoader loader(threads, communicator.device());
  const std::vector<int64_t> costs = PaddedLengths(plan);
  const std::vector<int64_t> mine = OwnPieces(communicator, costs);
  auto next = mine.begin();
  std::deque<BatchLoader::Pending> started;
  double all_work = 0;
  double work_done = 0;
  for (const int64_t piece : mine) all_work += costs[piece];
  ProgressLine progress(options.shows_progress && communicator.rank() == 0);

  const at::NoGradGuard no_grad;
  const PrecisionScope precision(options.precision, task.module());
  const Autocast autocast(communicator.device().type(), TypeOf(options.precision));
  const auto score = [&](int64_t piece) -> absl::StatusOr<Json> {
    while (next != mine.end() && std::ssize(started) < loader.depth())
      started.push_back(loader.Start(dataset, plan[*next++].examples, RandomKey(0)));
    ASSIGN_OR_RETURN(const std::unique_ptr<Batch> batch, started.front().get());
    started.pop_front();
    batch->report_progress = [&](double share) {
      progress.Show((work_done + share * costs[piece]) / all_work);
    };
    const Predictions predictions = task.Predict(*batch);
    RETURN_IF_ERROR(predictions.status);
    work_done += costs[piece];
    progress.Show(work_done / all_work);
    return ScoreMicroBatch(predictions, dataset, plan[piece], scorer);
  };
  return MapInOrder(communicator, costs, score, options.teamwork);
}

Json Settings(const Task& task, const Scorer& scorer, Precision precision) {
  Json settings = Json::object();
  if (precision != Precision::kFp32) settings["precision"] = NameOf(precision);
  if (!scorer.Settings().empty()) settings["rouge_settings"] = scorer.Settings();
  if (task.text_rules()) settings["normalize_text"] = task.text_rules()->Names();
  if (!task.score_rules().empty()) settings["score_normalization"] = task.score_rules().Names();
  if (!task.DecodingSettings().empty()) settings["decoding"] = task.DecodingSettings();
  return settings;
}

}  // namespace

std::pair<double, double> Evaluation::Standing(std::string_view by) const {
  for (const Score& score : scores) {
    if (score.metric.name != by) continue;
    return {score.Total().Percent() * (score.metric.lower_is_better ? 1 : -1), losses.Total()};
  }
  if (by == kRewardKey) return {-rewards.value(kRewardKey, 0.0), losses.Total()};
  return {0, losses.Total()};
}

std::vector<int64_t> Evaluation::Kept() const {
  std::vector<int64_t> kept;
  for (int64_t example = 0; example < std::ssize(hypotheses); ++example) {
    if (!lost.contains(example)) kept.push_back(example);
  }
  return kept;
}

Json Evaluation::ToJson() const {
  Json json = losses.ToJson();
  json.update(rewards);
  json.update(ScoresToJson(scores));
  json.update(settings);
  json["examples"] = hypotheses.size() - lost.size();
  json.update(omissions);
  return json;
}

Json Evaluation::Output(const Dataset& dataset, int64_t example) const {
  Json output = {{"id", dataset.id(example)}, {"text", hypotheses[example]}};
  if (lost.contains(example)) output["lost"] = true;
  if (!details[example].empty()) output.update(details[example]);
  return output;
}

std::string Evaluation::Summary() const {
  std::string text = losses.empty() ? "no loss" : absl::StrFormat("loss %.3f", losses.Total());
  for (const Score& score : scores) {
    absl::StrAppendFormat(&text, "  %s %.2f", score.metric.label, score.Total().Percent());
  }
  if (!rewards.empty())
    absl::StrAppendFormat(&text, "  reward %.3f", rewards.value(kRewardKey, 0.0));
  for (const auto& [name, count] : omissions.items()) {
    if (count != 0) absl::StrAppend(&text, "  (", name, " ", count.dump(), ")");
  }
  return text;
}

absl::StatusOr<Scorer> MakeScorer(const Task& task, const Dataset& dataset,
                                  const RougeOptions& rouge) {
  ASSIGN_OR_RETURN(Scorer scorer,
                   Scorer::Create(task.metrics(), rouge, task.text_rules().value_or(TextRules()),
                                  task.score_rules()));
  scorer.WarnOfUnseenText(dataset.lengths().size(),
                          [&](size_t example) { return dataset.references(example); });
  return scorer;
}

absl::StatusOr<Evaluation> Evaluate(Task& task, const Dataset& dataset, const Scorer& scorer,
                                    Communicator& communicator, const EvaluationOptions& options) {
  const size_t examples = dataset.lengths().size();
  Evaluation evaluation{.losses = Losses(task.terms(Split::kEvaluation)),
                        .scores = scorer.EmptyScores(examples),
                        .hypotheses = std::vector<std::string>(examples),
                        .details = std::vector<Json>(examples),
                        .settings = Settings(task, scorer, options.precision),
                        .omissions = dataset.Omissions()};
  const std::vector<MicroBatch> plan = PlanEvaluation(LengthsToPlan(dataset), dataset.budget());
  ASSIGN_OR_RETURN(std::vector<Json> results,
                   ScoreAll(task, dataset, plan, scorer, communicator, options));
  for (size_t piece = 0; piece < plan.size(); ++piece) {
    Json& result = results[piece];
    for (size_t i = 0; const Json& loss : result["losses"])
      evaluation.losses.Add(i++, loss[0], loss[1]);
    for (size_t i = 0; const int64_t example : plan[piece].examples) {
      for (size_t metric = 0; const Json& tally : result["tallies"][i]) {
        evaluation.scores[metric++].examples[example] = {tally[0], tally[1]};
      }
      if (!result["details"].empty()) evaluation.details[example] = std::move(result["details"][i]);
      evaluation.hypotheses[example] = result["texts"][i++];
    }
    for (const size_t place : result["lost"])
      evaluation.lost.insert(plan[piece].examples.at(place));
  }
  for (const int64_t example : evaluation.lost) {
    for (Score& score : evaluation.scores) score.examples[example] = {};
    evaluation.omissions["skipped_records"] = evaluation.omissions.value("skipped_records", 0L) + 1;
  }
  if (evaluation.lost.size() == examples) return BadInput("no example could be read");
  return evaluation;
}

}  // namespace lockstep
