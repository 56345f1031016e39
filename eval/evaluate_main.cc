#include <iostream>

#include "base/program/program.h"
#include "base/status.h"
#include "base/stopwatch.h"
#include "eval/common_flags.h"
#include "eval/evaluation_report.h"
#include "eval/mean_reward.h"
#include "eval/replicas.h"

namespace lockstep {
namespace {

constexpr std::string_view kUsage =
    R"(Scores a model on a corpus, with the same result on any number of ranks.

  tools/bazel run //eval:evaluate -- --model=runs/an4/best --data=test.jsonl --out=runs/an4/test)";

struct Options : CommonOptions {
  std::string data;
  std::string out;
  std::string reward;
  std::string reward_command;

  SettingGroups Settings() {
    return {
        {"",
         {{"model", task.model,
           "A model folder, such as best/ of a run, or a model's name on the Hugging Face Hub."},
          {"data", data, "The corpus to score. For speech, several with commas between them."},
          {"out", out,
           "The folder for scores.json, hypotheses.jsonl and more. Without it, scores are only "
           "printed."}},
         Setting::kPerMachine},
        {"The reward",
         {{"rl_reward", reward,
           "Also score the outputs by this reward or mix, as `train` takes it."},
          {"rl_reward_command", reward_command,
           "Also score the outputs by this reward program."}}}};
  }
};

// Returns the reward that the flags name, once it has judged a reference without a fault.
absl::StatusOr<std::optional<Reward>> RewardToScore(const Options& options, const Task& task,
                                                    const Dataset& dataset) {
  if (options.reward.empty() && options.reward_command.empty()) return std::nullopt;
  const RewardContext context{.rouge = options.task.rouge,
                              .rules = task.text_rules().value_or(TextRules()),
                              .score_rules = task.score_rules(),
                              .is_of_speech = dataset.source(0).empty(),
                              .command = options.reward_command,
                              .command_timeout = options.task.command_timeout};
  ASSIGN_OR_RETURN(
      Reward reward,
      At("--rl_reward",
         Reward::Parse(options.reward.empty() ? kCommandReward : options.reward, context)));
  RETURN_IF_ERROR(reward.Try(InputOfReward(dataset, 0, dataset.references(0)[0])).status());
  return reward;
}

absl::Status Run(Options& options) {
  RETURN_IF_ERROR(ReadModelFlags(Setting::kEvaluate, options.Settings(), options));
  if (options.data.empty()) return BadInput("--model and --data are needed; see --help");
  ASSIGN_OR_RETURN(const std::unique_ptr<Task> task, TaskToRun(Setting::kEvaluate, options));
  ASSIGN_OR_RETURN(const std::unique_ptr<Dataset> dataset,
                   OpenCorpus(*task, options.data, Split::kEvaluation));
  ASSIGN_OR_RETURN(const Scorer scorer, MakeScorer(*task, *dataset, options.task.rouge));
  ASSIGN_OR_RETURN(const std::optional<Reward> reward, RewardToScore(options, *task, *dataset));
  if (!options.out.empty())
    RETURN_IF_ERROR(EvaluationReport::PrepareFolder(options.out, options.data));
  return RunJob(
      options.job, EvaluationWorkload(*task, *dataset, options), [&](Communicator& communicator) {
        RETURN_IF_ERROR(InitializeTask(*task, RandomKey(0), communicator));
        const Stopwatch stopwatch;
        ASSIGN_OR_RETURN(Evaluation evaluation,
                         Evaluate(*task, *dataset, scorer, communicator, options.evaluation));
        const double seconds = stopwatch.Seconds();
        ASSIGN_OR_RETURN(
            const std::optional<std::string> failure,
            reward ? AddRewards(*reward, *dataset, communicator, evaluation) : std::nullopt);
        if (communicator.rank() != 0) return absl::OkStatus();
        const EvaluationReport report(
            evaluation, scorer, *dataset,
            {options.task.model, options.data, HubCommitOf(options.task.model)}, seconds);
        std::cout << report.AsText();
        if (!options.out.empty()) RETURN_IF_ERROR(report.Write(options.out));
        return failure ? BadInput(*failure, "\nThe other scores stand.") : absl::OkStatus();
      });
}

}  // namespace
}  // namespace lockstep

int main(int argc, char** argv) {
  lockstep::Options options;
  lockstep::DeclareModelFlags(lockstep::Setting::kEvaluate, options.Settings(), options);
  return lockstep::RunProgram(
      argc, argv, lockstep::kUsage, [&](const auto&) { return lockstep::Run(options); },
      lockstep::Operands::kRefused, lockstep::FitHelpToModel);
}
