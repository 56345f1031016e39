#include "eval/evaluator.h"

#include <absl/crc/crc32c.h>

#include "base/file.h"
#include "base/status.h"
#include "comm/check_same.h"
#include "comm/map_in_order.h"
#include "data/batch_plan.h"

namespace lockstep {
namespace {

absl::StatusOr<Json> ScoreMicroBatch(Task& task, const Dataset& dataset,
                                     const MicroBatch& micro_batch, const Scorer& scorer) {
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
  for (size_t i = 0; const int64_t example : micro_batch.examples) {
    Json& tallies = result["tallies"].emplace_back(Json::array());
    for (const Tally& tally : scorer.Tallies(dataset.references(example), predictions.texts[i++])) {
      tallies.push_back(Json::array({tally.sum, tally.count}));
    }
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

std::pair<double, double> Evaluation::Standing(std::string_view by) const {
  for (const Score& score : scores) {
    if (score.metric.name != by) continue;
    return {score.Total().Percent() * (score.metric.lower_is_better ? 1 : -1), losses.Total()};
  }
  return {0, losses.Total()};
}

Json Evaluation::ToJson() const {
  Json json = losses.ToJson();
  json.update(ScoresToJson(scores));
  if (!settings.empty()) json["rouge_settings"] = settings;
  json["examples"] = hypotheses.size();
  json.update(omissions);
  return json;
}

std::string Evaluation::Summary() const {
  std::string text = absl::StrFormat("loss %.3f", losses.Total());
  for (const Score& score : scores) {
    absl::StrAppendFormat(&text, "  %s %.2f", score.metric.Label(), score.Total().Percent());
  }
  for (const auto& [name, count] : omissions.items()) {
    if (count != 0) absl::StrAppend(&text, "  (", name, " ", count.dump(), ")");
  }
  return text;
}

absl::Status InitializeTask(Task& task, RandomKey key, Communicator& communicator) {
  task.module().to(communicator.device());
  RETURN_IF_ERROR(task.Initialize(key, [&](int64_t pieces, auto compute) {
    return MapInOrder(communicator, std::vector<int64_t>(pieces, 1), compute);
  }));
  // Each machine may have read its own copy of a model folder.
  return CheckSameWeights(task, communicator);
}

absl::Status CheckSameWeights(Task& task, Communicator& communicator) {
  if (communicator.size() == 1) return absl::OkStatus();
  return CheckSame(communicator, "weights", WeightsChecksum(task.module()));
}

absl::StatusOr<Scorer> MakeScorer(const Task& task, const Dataset& dataset,
                                  const RougeOptions& rouge) {
  ASSIGN_OR_RETURN(Scorer scorer, Scorer::Create(task.metrics(), rouge));
  scorer.WarnOfUnseenText(dataset.lengths().size(),
                          [&](size_t example) { return dataset.references(example); });
  return scorer;
}

absl::StatusOr<Evaluation> Evaluate(Task& task, const Dataset& dataset, const Scorer& scorer,
                                    Communicator& communicator) {
  const size_t examples = dataset.lengths().size();
  Evaluation evaluation{.losses = Losses(task.terms(Split::kEvaluation)),
                        .scores = scorer.EmptyScores(examples),
                        .hypotheses = std::vector<std::string>(examples),
                        .settings = scorer.Settings(),
                        .omissions = dataset.Omissions()};
  const std::vector<MicroBatch> plan = PlanEvaluation(dataset.lengths(), dataset.budget());
  const auto score = [&](int64_t piece) {
    return ScoreMicroBatch(task, dataset, plan[piece], scorer);
  };
  ASSIGN_OR_RETURN(std::vector<Json> results, MapInOrder(communicator, PaddedLengths(plan), score));
  for (size_t piece = 0; piece < plan.size(); ++piece) {
    Json& result = results[piece];
    for (size_t i = 0; const Json& loss : result["losses"])
      evaluation.losses.Add(i++, loss[0], loss[1]);
    for (size_t i = 0; const int64_t example : plan[piece].examples) {
      for (size_t metric = 0; const Json& tally : result["tallies"][i]) {
        evaluation.scores[metric++].examples[example] = {tally[0], tally[1]};
      }
      evaluation.hypotheses[example] = result["texts"][i++];
    }
  }
  return evaluation;
}

absl::Status WriteEvaluation(const Evaluation& evaluation, const Dataset& dataset,
                             const std::filesystem::path& folder) {
  std::string lines;
  for (int64_t example = 0; example < std::ssize(evaluation.hypotheses); ++example) {
    const std::span<const std::string> references = dataset.references(example);
    lines +=
        JsonLine({{"id", dataset.id(example)},
                  {"text", evaluation.hypotheses[example]},
                  {"reference", references.size() == 1 ? Json(references[0]) : Json(references)}});
  }
  RETURN_IF_ERROR(MakeFolder(folder));
  RETURN_IF_ERROR(WriteFile(folder / "hypotheses.jsonl", lines));
  return WriteJson(folder / "scores.json", evaluation.ToJson());
}

std::string Digest(const Dataset& dataset) {
  RandomKey hash = RandomKey(dataset.Checksum()).With(dataset.budget());
  for (int64_t example = 0; const int64_t length : dataset.lengths()) {
    hash = hash.With(length);
    for (const std::string& reference : dataset.references(example++)) hash = hash.With(reference);
  }
  return absl::StrCat(hash.bits());
}

}  // namespace lockstep
