#include <iostream>

#include "base/program/program.h"
#include "base/status.h"
#include "base/stopwatch.h"
#include "eval/common_flags.h"
#include "eval/evaluation_report.h"
#include "eval/replicas.h"

namespace lockstep {
namespace {

constexpr std::string_view kUsage =
    R"(Scores a model on a corpus, with the same result on any number of ranks.

  tools/bazel run //eval:evaluate -- --model=runs/an4/best --data=test.jsonl --out=runs/an4/test)";

struct Options : CommonOptions {
  std::string data;
  std::string out;

  SettingGroups Settings() {
    return {
        {"",
         {{"model", task.model,
           "A model folder, such as best/ of a run, or a model's name on the Hugging Face Hub."},
          {"data", data, "The corpus to score. For speech, several with commas between them."},
          {"out", out,
           "The folder for scores.json, hypotheses.jsonl and more. Without it, scores are only "
           "printed."}},
         Setting::kPerMachine}};
  }
};

absl::Status Run(Options& options) {
  RETURN_IF_ERROR(ReadModelFlags(Setting::kEvaluate, options.Settings(), options));
  if (options.data.empty()) return BadInput("--model and --data are needed; see --help");
  ASSIGN_OR_RETURN(const std::unique_ptr<Task> task, TaskToRun(Setting::kEvaluate, options));
  ASSIGN_OR_RETURN(const std::unique_ptr<Dataset> dataset,
                   OpenCorpus(*task, options.data, Split::kEvaluation));
  ASSIGN_OR_RETURN(const Scorer scorer, MakeScorer(*task, *dataset, options.task.rouge));
  if (!options.out.empty())
    RETURN_IF_ERROR(EvaluationReport::PrepareFolder(options.out, options.data));
  return RunJob(
      options.job, EvaluationWorkload(*task, *dataset, options), [&](Communicator& communicator) {
        RETURN_IF_ERROR(InitializeTask(*task, RandomKey(0), communicator));
        const Stopwatch stopwatch;
        ASSIGN_OR_RETURN(const Evaluation evaluation,
                         Evaluate(*task, *dataset, scorer, communicator, options.evaluation));
        if (communicator.rank() != 0) return absl::OkStatus();
        const EvaluationReport report(
            evaluation, scorer, *dataset,
            {options.task.model, options.data, HubCommitOf(options.task.model)},
            stopwatch.Seconds());
        std::cout << report.AsText();
        return options.out.empty() ? absl::OkStatus() : report.Write(options.out);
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
