#include <gflags/gflags.h>
#include <unistd.h>

#include <iostream>

#include "base/lines.h"
#include "base/program.h"
#include "base/status.h"
#include "base/text.h"
#include "eval/common_flags.h"
#include "eval/evaluator.h"

DEFINE_string(model, "", "A model folder, or a model's name on the Hugging Face Hub.");
DEFINE_bool(each_line, false,
            "Each line of a text file is a document, where the default is the whole file.");
DEFINE_bool(json, false, "Print JSON Lines with id and text, as //eval:score reads them.");
DEFINE_bool(sample, false, "Draw each summary at random, in place of the likeliest.");
DEFINE_uint64(seed, 0, "Decides the samples.");
DEFINE_double(temperature, 1, "Below 1, samples stay closer to the likeliest summary.");

namespace lockstep {
namespace {

constexpr std::string_view kUsage =
    R"(Prints a line for each input: a document's summary, or a recording's transcript.

  tools/bazel run //eval:predict -- --model=runs/mine/best article.txt articles.jsonl
  tools/bazel run //eval:predict -- --model=google/flan-t5-small < article.txt)";

absl::Status Main(const Arguments& operands) {
  if (operands.empty() && isatty(STDIN_FILENO) != 0) {
    return BadInput("name the input files, or pipe a document in; see --help");
  }
  if (!(FLAGS_temperature >= 0.01 && FLAGS_temperature <= 100)) {
    return BadInput("--temperature must be from 0.01 to 100, not ", FLAGS_temperature);
  }
  ASSIGN_OR_RETURN(const JobOptions job, JobOptionsFromFlags());
  TaskOptions options = TaskOptionsFromFlags(FLAGS_model);
  options.summary.each_line = FLAGS_each_line;
  options.summary.temperature = FLAGS_temperature;
  if (FLAGS_sample) options.summary.sampling_seed = FLAGS_seed;
  ASSIGN_OR_RETURN(const std::unique_ptr<Task> task, CreateTrainedTask(options));
  ASSIGN_OR_RETURN(
      const std::unique_ptr<Dataset> inputs,
      task->OpenUnlabelled(operands.empty() ? Arguments{std::string(kStandardInput)} : operands));
  return RunJob(job, EvaluationWorkload(*task, *inputs), [&](Communicator& communicator) {
    RETURN_IF_ERROR(InitializeTask(*task, RandomKey(0), communicator));
    ASSIGN_OR_RETURN(const Evaluation result, Evaluate(*task, *inputs, Scorer(), communicator));
    if (communicator.rank() != 0) return absl::OkStatus();
    for (int64_t example = 0; const std::string& text : result.hypotheses) {
      std::cout << (FLAGS_json ? JsonLine({{"id", inputs->id(example++)}, {"text", text}})
                               : Printable(text) + "\n");
    }
    return std::cout.flush() ? absl::OkStatus() : absl::DataLossError("cannot write the output");
  });
}

}  // namespace
}  // namespace lockstep

int main(int argc, char** argv) {
  return lockstep::RunProgram(argc, argv, lockstep::kUsage, lockstep::Main,
                              lockstep::Operands::kTaken);
}
