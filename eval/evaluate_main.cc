#include <gflags/gflags.h>

#include <iostream>

#include "base/file.h"
#include "base/program.h"
#include "base/status.h"
#include "eval/common_flags.h"
#include "eval/evaluator.h"
#include "eval/rouge_flags.h"
#include "models/registry.h"

DEFINE_string(model, "",
              "A model folder, such as best/ of a run, or a model's name on the Hugging Face Hub.");
DEFINE_string(data, "", "The corpus to score.");
DEFINE_string(
    out, "",
    "The folder for scores.json and hypotheses.jsonl. Without it, scores are only printed.");

namespace lockstep {
namespace {

constexpr std::string_view kUsage =
    R"(Scores a model on a corpus, with the same result on any number of ranks.

  tools/bazel run //eval:evaluate -- --model=runs/an4/best --data=test.jsonl --out=runs/an4/test)";

absl::Status Main(const Arguments&) {
  if (FLAGS_data.empty()) return BadInput("--model and --data are needed; see --help");
  ASSIGN_OR_RETURN(const JobOptions job, JobOptionsFromFlags());
  ASSIGN_OR_RETURN(const RougeOptions rouge, RougeOptionsFromFlags());
  ASSIGN_OR_RETURN(const std::unique_ptr<Task> task,
                   CreateTrainedTask(TaskOptionsFromFlags(FLAGS_model)));
  ASSIGN_OR_RETURN(const std::unique_ptr<Dataset> dataset,
                   task->Open(FLAGS_data, Split::kEvaluation));
  ASSIGN_OR_RETURN(const Scorer scorer, MakeScorer(*task, *dataset, rouge));
  if (!FLAGS_out.empty()) RETURN_IF_ERROR(MakeFolder(FLAGS_out));
  return RunJob(job, EvaluationWorkload(*task, *dataset), [&](Communicator& communicator) {
    RETURN_IF_ERROR(InitializeTask(*task, RandomKey(0), communicator));
    ASSIGN_OR_RETURN(const Evaluation evaluation, Evaluate(*task, *dataset, scorer, communicator));
    if (communicator.rank() != 0) return absl::OkStatus();
    std::cout << evaluation.hypotheses.size() << " examples  " << evaluation.Summary() << '\n';
    if (!evaluation.settings.empty()) std::cout << "ROUGE: " << evaluation.settings << '\n';
    return FLAGS_out.empty() ? absl::OkStatus() : WriteEvaluation(evaluation, *dataset, FLAGS_out);
  });
}

}  // namespace
}  // namespace lockstep

int main(int argc, char** argv) {
  return lockstep::RunProgram(argc, argv, lockstep::kUsage, lockstep::Main);
}
