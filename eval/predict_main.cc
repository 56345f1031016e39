#include <unistd.h>

#include <iostream>

#include "base/program/program.h"
#include "base/status.h"
#include "base/text/lines.h"
#include "eval/common_flags.h"
#include "eval/evaluator.h"
#include "eval/outputs/formats.h"
#include "eval/outputs/output_folder.h"
#include "eval/replicas.h"

namespace lockstep {
namespace {

constexpr std::string_view kUsage =
    R"(Prints a line for each input: a document's summary, or a recording's transcript.

  tools/bazel run //eval:predict -- --model=runs/mine/best article.txt articles.jsonl
  tools/bazel run //eval:predict -- --model=google/flan-t5-small < article.txt
  tools/bazel run //eval:predict -- --model=facebook/wav2vec2-base-960h --json lecture.mp3
  tools/bazel run //eval:predict -- --model=openai/whisper-small --format=srt --out=subtitles videos/)";

struct Options : CommonOptions {
  bool json = false;
  OutputFormat format = OutputFormat::kLine;
  std::string out;

  SettingGroups Settings() {
    return {{"",
             {{"model", task.model, "A model folder, or a model's name on the Hugging Face Hub.",
               Setting::kPerMachine},
              {"json", json,
               "Print JSON Lines with id and text, as `score` reads them, and for speech the "
               "words' times."},
              {"format", OneOf(format, OutputFormatNames()),
               "line, txt (a line for each segment), the subtitles srt or vtt, or json (with "
               "segments and confidences)."},
              {"out", out,
               "The folder that gets a file for each input. Without it, the outputs are printed.",
               Setting::kPerMachine}}}};
  }
};

absl::Status SettleFormat(Options& options) {
  using enum OutputFormat;
  if (options.json && options.format != kLine) return BadInput("give --json or --format, not both");
  if (options.json) options.format = options.out.empty() ? kJsonLine : kJson;
  if (options.format == kLine && !options.out.empty()) options.format = kTxt;
  if (options.task.settings.contains("nbest") && !options.json && options.format != kJson)
    return BadInput("--nbest needs --json");
  return absl::OkStatus();
}

// Checks before the work that its outputs can be written. Returns no folder if they are printed.
absl::StatusOr<std::optional<OutputFolder>> PrepareOutput(const Options& options,
                                                          const Arguments& operands,
                                                          const Dataset& inputs) {
  const bool has_subtitles =
      options.format == OutputFormat::kSrt || options.format == OutputFormat::kVtt;
  if (!has_subtitles && options.out.empty()) return std::nullopt;
  if (has_subtitles && inputs.unit().name != "audio_seconds")
    return BadInput("subtitles are for speech");
  // Joining empty outputs shows which inputs there are.
  std::vector<Json> outputs(inputs.lengths().size());
  for (int64_t example = 0; example < std::ssize(outputs); ++example)
    outputs[example] = {{"id", inputs.id(example)}, {"text", ""}};
  std::vector<std::string> ids;
  for (const Json& output : inputs.Join(std::move(outputs))) ids.push_back(output.value("id", ""));
  if (options.out.empty() && ids.size() > 1)
    return BadInput("the subtitles of ", ids.size(), " inputs need --out=FOLDER");
  if (options.out.empty()) return std::nullopt;
  const Choices<OutputFormat> names = OutputFormatNames();
  return OutputFolder::Prepare(
      options.out, ids,
      std::ranges::find(names, options.format, &Choices<OutputFormat>::value_type::second)->first,
      operands);
}

absl::Status Run(Options& options, const Arguments& operands) {
  if (operands.empty() && isatty(STDIN_FILENO) != 0) {
    return BadInput("name the input files, or pipe a document or a recording in; see --help");
  }
  RETURN_IF_ERROR(ReadModelFlags(Setting::kPredict, options.Settings(), options));
  RETURN_IF_ERROR(SettleFormat(options));
  ASSIGN_OR_RETURN(const std::unique_ptr<Task> task, TaskToRun(Setting::kPredict, options));
  ASSIGN_OR_RETURN(
      const std::unique_ptr<Dataset> inputs,
      task->OpenUnlabelled(operands.empty() ? Arguments{std::string(kStandardInput)} : operands));
  if (inputs->lengths().empty()) return BadInput("the input is empty");
  ASSIGN_OR_RETURN(const std::optional<OutputFolder> folder,
                   PrepareOutput(options, operands, *inputs));
  return RunJob(
      options.job, EvaluationWorkload(*task, *inputs, options), [&](Communicator& communicator) {
        RETURN_IF_ERROR(InitializeTask(*task, RandomKey(0), communicator));
        ASSIGN_OR_RETURN(const Evaluation result,
                         Evaluate(*task, *inputs, Scorer(), communicator, options.evaluation));
        if (communicator.rank() != 0) return absl::OkStatus();
        std::vector<Json> outputs(result.hypotheses.size());
        for (int64_t example = 0; example < std::ssize(outputs); ++example)
          outputs[example] = result.Output(*inputs, example);
        for (Json& output : inputs->Join(std::move(outputs))) {
          if (output.contains("lost")) continue;
          const std::string id = output.value("id", "");
          ASSIGN_OR_RETURN(const std::string text, Formatted(std::move(output), options.format));
          if (folder) RETURN_IF_ERROR(folder->Write(id, text));
          if (!folder) std::cout << text;
        }
        return std::cout.flush() ? absl::OkStatus()
                                 : absl::DataLossError("cannot write the output");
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
      lockstep::Operands::kTaken, lockstep::FitHelpToModel);
}
