#include "eval/mean_reward.h"

#include "base/progress.h"
#include "base/status.h"
#include "comm/map_in_order.h"

namespace lockstep {

absl::StatusOr<std::optional<std::string>> AddRewards(const Reward& reward, const Dataset& dataset,
                                                      Communicator& communicator,
                                                      Evaluation& evaluation) {
  const std::vector<int64_t> examples = evaluation.Kept();
  absl::Status failure;
  // The result is the total and then the parts, or else the cause of a failure.
  const auto judge = [&](int64_t piece) -> absl::StatusOr<Json> {
    // A program that hangs would take as long again for each further output.
    if (!failure.ok()) return Json(failure.message());
    const int64_t example = examples[piece];
    absl::StatusOr<Reward::Value> value =
        reward.Of(InputOfReward(dataset, example, evaluation.hypotheses[example]));
    NoteProgress();
    failure = value.status();
    if (!value.ok()) return Json(failure.message());
    value->parts.insert(value->parts.begin(), value->total);
    return Json(value->parts);
  };
  ASSIGN_OR_RETURN(const std::vector<Json> results,
                   MapInOrder(communicator, std::vector<int64_t>(examples.size(), 1), judge));
  if (const auto failed = std::ranges::find_if(results, &Json::is_string); failed != results.end())
    return failed->get<std::string>();

  std::vector<std::string> keys = {kRewardKey};
  for (const std::string& part : reward.names())
    keys.push_back(absl::StrCat(kRewardKey, "_", part));
  for (size_t i = 0; i < keys.size(); ++i) {
    double sum = 0;
    for (const Json& values : results) sum += values[i].get<double>();
    evaluation.rewards[keys[i]] = sum / std::ssize(results);
  }
  for (size_t piece = 0; piece < examples.size(); ++piece)
    evaluation.details[examples[piece]][kRewardKey] = results[piece][0];
  evaluation.reward_flags = reward.flags();
  return std::nullopt;
}

RewardInput InputOfReward(const Dataset& dataset, int64_t example, std::string_view output) {
  const std::string_view source = dataset.source(example);
  return {source.empty() ? dataset.id(example) : source, dataset.references(example), output};
}

}  // namespace lockstep
