#include <gflags/gflags.h>

#include <iostream>

#include "base/program/command_line.h"
#include "base/program/program.h"
#include "base/status.h"
#include "base/stopwatch.h"
#include "eval/common_flags.h"
#include "eval/evaluation_report.h"
#include "eval/replicas.h"
#include "eval/rouge_flags.h"
#include "models/registry.h"

DEFINE_string(model, "",
              "A model folder, such as best/ of a run, or a model's name on the Hugging Face Hub.");
DEFINE_string(data, "", "The corpus to score. For speech, several with commas between them.");
DEFINE_string(
    out, "",
    "The folder for scores.json, hypotheses.jsonl and more. Without it, scores are only printed.");
DEFINE_string(precision, "fp32", "Of matrix products: fp32, tf32 (GPUs only), bf16 or fp16.");

const lockstep::FlagGroup speech_group("Speech", lockstep::kSpeechTopic);
DEFINE_int32(nbest, 0, "List so many hypotheses for each utterance, with their scores.");

namespace lockstep {
namespace {

constexpr std::string_view kUsage =
    R"(Scores a model on a corpus, with the same result on any number of ranks.

  tools/bazel run //eval:evaluate -- --model=runs/an4/best --data=test.jsonl --out=runs/an4/test)";

absl::Status Main(const Arguments&) {
  if (FLAGS_data.empty()) return BadInput("--model and --data are needed; see --help");
  ASSIGN_OR_RETURN(const JobOptions job, JobOptionsFromFlags());
  ASSIGN_OR_RETURN(const EvaluationOptions how, EvaluationOptionsFromFlags("precision"));
  ASSIGN_OR_RETURN(const RougeOptions rouge, RougeOptionsFromFlags());
  RETURN_IF_ERROR(CheckRanges({{"nbest", FLAGS_nbest, 0, 100}}));
  TaskOptions options = TaskOptionsFromFlags(FLAGS_model);
  options.speech.nbest = FLAGS_nbest;
  ASSIGN_OR_RETURN(const std::unique_ptr<Task> task, CreateTrainedTask(options));
  ASSIGN_OR_RETURN(const std::unique_ptr<Dataset> dataset,
                   OpenCorpus(*task, FLAGS_data, Split::kEvaluation));
  ASSIGN_OR_RETURN(const Scorer scorer, MakeScorer(*task, *dataset, rouge));
  if (!FLAGS_out.empty()) RETURN_IF_ERROR(EvaluationReport::PrepareFolder(FLAGS_out, FLAGS_data));
  return RunJob(job, EvaluationWorkload(*task, *dataset), [&](Communicator& communicator) {
    RETURN_IF_ERROR(InitializeTask(*task, RandomKey(0), communicator));
    const Stopwatch stopwatch;
    ASSIGN_OR_RETURN(const Evaluation evaluation,
                     Evaluate(*task, *dataset, scorer, communicator, how));
    if (communicator.rank() != 0) return absl::OkStatus();
    const EvaluationReport report(evaluation, *task, *dataset, stopwatch.Seconds(),
                                  HubCommitOf(FLAGS_model));
    std::cout << report.AsText();
    return FLAGS_out.empty() ? absl::OkStatus() : report.Write(FLAGS_out);
  });
}

}  // namespace
}  // namespace lockstep

int main(int argc, char** argv) {
  return lockstep::RunProgram(argc, argv, lockstep::kUsage, lockstep::Main);
}
