#include <unistd.h>

#include <iostream>

#include "base/program/program.h"
#include "base/status.h"
#include "base/text/lines.h"
#include "base/text/text.h"
#include "eval/common_flags.h"
#include "eval/evaluator.h"
#include "eval/replicas.h"

namespace lockstep {
namespace {

constexpr std::string_view kUsage =
    R"(Prints a line for each input: a document's summary, or a recording's transcript.

  tools/bazel run //eval:predict -- --model=runs/mine/best article.txt articles.jsonl
  tools/bazel run //eval:predict -- --model=google/flan-t5-small < article.txt
  tools/bazel run //eval:predict -- --model=facebook/wav2vec2-base-960h --json lecture.mp3)";

struct Options : CommonOptions {
  bool json = false;

  SettingGroups Settings() {
    return {{"",
             {{"model", task.model, "A model folder, or a model's name on the Hugging Face Hub.",
               Setting::kPerMachine},
              {"json", json,
               "Print JSON Lines with id and text, as `score` reads them, and for speech the "
               "words' times."}}}};
  }
};

absl::Status Run(Options& options, const Arguments& operands) {
  if (operands.empty() && isatty(STDIN_FILENO) != 0) {
    return BadInput("name the input files, or pipe a document or a recording in; see --help");
  }
  RETURN_IF_ERROR(ReadModelFlags(Setting::kPredict, options.Settings(), options));
  if (options.task.settings.contains("nbest") && !options.json)
    return BadInput("--nbest needs --json");
  ASSIGN_OR_RETURN(const std::unique_ptr<Task> task, CreateTrainedTask(options.task));
  ASSIGN_OR_RETURN(
      const std::unique_ptr<Dataset> inputs,
      task->OpenUnlabelled(operands.empty() ? Arguments{std::string(kStandardInput)} : operands));
  if (inputs->lengths().empty()) return BadInput("the input is empty");
  return RunJob(options.job, EvaluationWorkload(*task, *inputs), [&](Communicator& communicator) {
    RETURN_IF_ERROR(InitializeTask(*task, RandomKey(0), communicator));
    ASSIGN_OR_RETURN(const Evaluation result,
                     Evaluate(*task, *inputs, Scorer(), communicator, options.evaluation));
    if (communicator.rank() != 0) return absl::OkStatus();
    std::vector<Json> outputs(result.hypotheses.size());
    for (int64_t example = 0; example < std::ssize(outputs); ++example)
      outputs[example] = result.Output(*inputs, example);
    for (const Json& output : inputs->Join(std::move(outputs))) {
      if (output.contains("lost")) continue;
      std::cout << (options.json ? JsonLine(output) : Printable(output.value("text", "")) + "\n");
    }
    return std::cout.flush() ? absl::OkStatus() : absl::DataLossError("cannot write the output");
  });
}

}  // namespace
}  // namespace lockstep

int main(int argc, char** argv) {
  lockstep::Options options;
  lockstep::DeclareModelFlags(lockstep::Setting::kPredict, options.Settings(), options);
  return lockstep::RunProgram(
      argc, argv, lockstep::kUsage,
      [&](const auto& operands) { return lockstep::Run(options, operands); },
      lockstep::Operands::kTaken);
}
