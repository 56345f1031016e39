#include "eval/evaluator.h"

#include <absl/crc/crc32c.h>
#include <absl/strings/ascii.h>

#include "base/file.h"
#include "base/status.h"
#include "comm/check_same.h"
#include "comm/map_in_order.h"
#include "data/batch_plan.h"

namespace lockstep {
namespace {

absl::StatusOr<Json> ScoreMicroBatch(Task& task, const Dataset& dataset,
                                     const MicroBatch& micro_batch, std::span<const Score> scores) {
  const at::NoGradGuard no_grad;
  ASSIGN_OR_RETURN(const std::unique_ptr<Batch> batch,
                   dataset.Load(micro_batch.examples, RandomKey(0)));
  const Predictions predictions = task.Predict(*batch);
  CHECK_EQ(predictions.texts.size(), micro_batch.examples.size());
  Json result = {{"texts", predictions.texts}};
  for (const LossSum& loss : predictions.losses) {
    result["losses"].push_back(
        Json::array({loss.count > 0 ? loss.sum.item<double>() : 0, loss.count}));
  }
  for (const Score& score : scores) {
    Tally total;
    for (size_t i = 0; i < predictions.texts.size(); ++i) {
      total += score.metric.tally(dataset.reference(micro_batch.examples[i]), predictions.texts[i]);
    }
    result["tallies"].push_back(Json::array({total.sum, total.count}));
  }
  return result;
}

std::string WeightsChecksum(const torch::nn::Module& module) {
  absl::crc32c_t checksum{0};
  for (const at::Tensor& parameter : module.parameters()) {
    const at::Tensor dense = parameter.detach().cpu().contiguous();
    checksum = absl::ExtendCrc32c(
        checksum, {static_cast<const char*>(dense.const_data_ptr()), dense.nbytes()});
  }
  return absl::StrCat(checksum);
}

}  // namespace

bool Evaluation::IsBetterThan(const Evaluation& other) const {
  if (scores.empty() || scores[0].tally.Percent() == other.scores[0].tally.Percent()) {
    return losses.Total() < other.losses.Total();
  }
  return (scores[0].tally.Percent() < other.scores[0].tally.Percent()) ==
         scores[0].metric.lower_is_better;
}

Json Evaluation::ToJson() const {
  Json json = losses.ToJson();
  for (const auto& [metric, tally] : scores) {
    json[metric.name] = tally.Percent();
    const bool whole = tally.sum == std::trunc(tally.sum);
    json[metric.sum_name] = whole ? Json(std::llround(tally.sum)) : Json(tally.sum);
    json[metric.count_name] = tally.count;
  }
  json["examples"] = hypotheses.size();
  json["skipped_records"] = skipped;
  return json;
}

std::string Evaluation::Summary() const {
  std::string text = absl::StrFormat("loss %.3f", losses.Total());
  for (const auto& [metric, tally] : scores) {
    absl::StrAppendFormat(&text, "  %s %.2f", absl::AsciiStrToUpper(metric.name), tally.Percent());
  }
  if (skipped > 0) absl::StrAppend(&text, "  (bad records left out: ", skipped, ")");
  return text;
}

absl::Status InitializeTask(Task& task, RandomKey key, Communicator& communicator) {
  task.module().to(communicator.device());
  RETURN_IF_ERROR(task.Initialize(key, [&](int64_t pieces, auto compute) {
    return MapInOrder(communicator, std::vector<int64_t>(pieces, 1), compute);
  }));
  // Each machine may have read its own copy of a model folder.
  return CheckSame(communicator, "weights", WeightsChecksum(task.module()));
}

absl::StatusOr<Evaluation> Evaluate(Task& task, const Dataset& dataset,
                                    Communicator& communicator) {
  Evaluation evaluation{.losses = Losses(task.terms()),
                        .hypotheses = std::vector<std::string>(dataset.lengths().size()),
                        .skipped = dataset.skipped()};
  for (const std::string& name : task.metrics()) {
    ASSIGN_OR_RETURN(const Metric metric, FindMetric(name));
    evaluation.scores.push_back({.metric = metric});
  }
  const std::vector<MicroBatch> plan = PlanEvaluation(dataset.lengths(), dataset.budget());
  const auto score = [&](int64_t piece) {
    return ScoreMicroBatch(task, dataset, plan[piece], evaluation.scores);
  };
  ASSIGN_OR_RETURN(std::vector<Json> results, MapInOrder(communicator, PaddedLengths(plan), score));
  for (size_t piece = 0; piece < plan.size(); ++piece) {
    Json& result = results[piece];
    for (size_t i = 0; const Json& loss : result["losses"])
      evaluation.losses.Add(i++, loss[0], loss[1]);
    for (size_t i = 0; const Json& tally : result["tallies"])
      evaluation.scores[i++].tally += {tally[0], tally[1]};
    for (size_t i = 0; const Json& text : result["texts"])
      evaluation.hypotheses[plan[piece].examples[i++]] = text;
  }
  return evaluation;
}

absl::Status WriteEvaluation(const Evaluation& evaluation, const Dataset& dataset,
                             const std::filesystem::path& folder) {
  std::string lines;
  for (int64_t example = 0; example < std::ssize(evaluation.hypotheses); ++example) {
    lines += JsonLine({{"id", dataset.id(example)},
                       {"text", evaluation.hypotheses[example]},
                       {"reference", dataset.reference(example)}});
  }
  RETURN_IF_ERROR(MakeFolder(folder));
  RETURN_IF_ERROR(WriteFile(folder / "hypotheses.jsonl", lines));
  return WriteJson(folder / "scores.json", evaluation.ToJson());
}

std::string Digest(const Dataset& dataset) {
  RandomKey hash(dataset.budget());
  for (int64_t example = 0; const int64_t length : dataset.lengths()) {
    hash = hash.With(length).With(dataset.reference(example++));
  }
  return absl::StrCat(hash.bits());
}

}  // namespace lockstep
