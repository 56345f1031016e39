#include <iostream>

#include "base/file.h"
#include "base/program.h"
#include "base/status.h"
#include "data/batch_plan.h"
#include "eval/common_flags.h"
#include "eval/evaluator.h"
#include "models/model_folder.h"
#include "models/registry.h"

DEFINE_string(model, "", "A model folder, such as best/ of a run.");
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
  if (FLAGS_model.empty() || FLAGS_data.empty())
    return BadInput("--model and --data are needed; see --help");
  if (IsPreset(FLAGS_model))
    return BadInput("--model=", FLAGS_model, " is an untrained preset; give a model folder");
  ASSIGN_OR_RETURN(const JobOptions job, JobOptionsFromFlags());
  ASSIGN_OR_RETURN(const std::unique_ptr<Task> task,
                   CreateTask({.model = FLAGS_model, .skip_bad_records = FLAGS_skip_bad_records}));
  ASSIGN_OR_RETURN(const std::unique_ptr<Dataset> dataset,
                   task->Open(FLAGS_data, Split::kEvaluation));
  if (!FLAGS_out.empty()) RETURN_IF_ERROR(MakeFolder(FLAGS_out));
  // The weights, the copy being loaded, and room for LibTorch and activations.
  const Workload workload{
      .useful_ranks = std::ssize(PlanEvaluation(dataset->lengths(), dataset->budget())),
      .bytes_per_rank = 8 * CountParameters(task->module()) + (512 << 20),
      .identity = {{"data", Digest(*dataset)}}};
  return RunJob(job, workload, [&](Communicator& communicator) {
    RETURN_IF_ERROR(InitializeTask(*task, RandomKey(0), communicator));
    ASSIGN_OR_RETURN(const Evaluation evaluation, Evaluate(*task, *dataset, communicator));
    if (communicator.rank() != 0) return absl::OkStatus();
    std::cout << evaluation.hypotheses.size() << " examples  " << evaluation.Summary() << '\n';
    return FLAGS_out.empty() ? absl::OkStatus() : WriteEvaluation(evaluation, *dataset, FLAGS_out);
  });
}

}  // namespace
}  // namespace lockstep

int main(int argc, char** argv) {
  return lockstep::RunProgram(argc, argv, lockstep::kUsage, lockstep::Main);
}
