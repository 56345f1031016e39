#include <gflags/gflags.h>
#include <unistd.h>

#include <iostream>

#include "base/program/command_line.h"
#include "base/program/program.h"
#include "base/status.h"
#include "base/text/lines.h"
#include "base/text/text.h"
#include "eval/common_flags.h"
#include "eval/evaluator.h"
#include "eval/replicas.h"

DEFINE_string(model, "", "A model folder, or a model's name on the Hugging Face Hub.");
DEFINE_bool(
    json, false,
    "Print JSON Lines with id and text, as `score` reads them, and for speech the words' times.");
DEFINE_string(precision, "fp32", "Of matrix products: fp32, tf32 (GPUs only), bf16 or fp16.");

const lockstep::FlagGroup speech_group("Speech", lockstep::kSpeechTopic);
DEFINE_int32(nbest, 0,
             "With --json, list so many hypotheses for a recording that fits one window.");
DEFINE_double(window_seconds, lockstep::SpeechOptions().window_seconds,
              "A longer recording is transcribed in overlapping windows of this length.");

const lockstep::FlagGroup summaries_group("Summaries", lockstep::kSummariesTopic);
DEFINE_bool(each_line, false,
            "Each line of a text file is a document, where the default is the whole file.");
DEFINE_bool(sample, false, "Draw each summary at random, in place of the likeliest.");
DEFINE_uint64(seed, 0, "Decides the samples.");
DEFINE_double(temperature, 1, "Below 1, samples stay closer to the likeliest summary.");

namespace lockstep {
namespace {

constexpr std::string_view kUsage =
    R"(Prints a line for each input: a document's summary, or a recording's transcript.

  tools/bazel run //eval:predict -- --model=runs/mine/best article.txt articles.jsonl
  tools/bazel run //eval:predict -- --model=google/flan-t5-small < article.txt
  tools/bazel run //eval:predict -- --model=facebook/wav2vec2-base-960h --json lecture.mp3)";

absl::Status Main(const Arguments& operands) {
  if (operands.empty() && isatty(STDIN_FILENO) != 0) {
    return BadInput("name the input files, or pipe a document or a recording in; see --help");
  }
  RETURN_IF_ERROR(CheckRanges({{"temperature", FLAGS_temperature, 0.01, 100},
                               {"nbest", FLAGS_nbest, 0, 100},
                               {"window_seconds", FLAGS_window_seconds, 1, 300}}));
  if (FLAGS_nbest > 0 && !FLAGS_json) return BadInput("--nbest needs --json");
  if (!FLAGS_sample && (FLAGS_seed != 0 || FLAGS_temperature != 1))
    return BadInput("--seed and --temperature need --sample");
  ASSIGN_OR_RETURN(const JobOptions job, JobOptionsFromFlags());
  ASSIGN_OR_RETURN(const EvaluationOptions how, EvaluationOptionsFromFlags("precision"));
  TaskOptions options = TaskOptionsFromFlags(FLAGS_model);
  options.speech.nbest = FLAGS_nbest;
  options.speech.window_seconds = FLAGS_window_seconds;
  options.summary.each_line = FLAGS_each_line;
  options.summary.temperature = FLAGS_temperature;
  if (FLAGS_sample) options.summary.sampling_seed = FLAGS_seed;
  ASSIGN_OR_RETURN(const std::unique_ptr<Task> task, CreateTrainedTask(options));
  ASSIGN_OR_RETURN(
      const std::unique_ptr<Dataset> inputs,
      task->OpenUnlabelled(operands.empty() ? Arguments{std::string(kStandardInput)} : operands));
  if (inputs->lengths().empty()) return BadInput("the input is empty");
  return RunJob(job, EvaluationWorkload(*task, *inputs), [&](Communicator& communicator) {
    RETURN_IF_ERROR(InitializeTask(*task, RandomKey(0), communicator));
    ASSIGN_OR_RETURN(const Evaluation result,
                     Evaluate(*task, *inputs, Scorer(), communicator, how));
    if (communicator.rank() != 0) return absl::OkStatus();
    std::vector<Json> outputs(result.hypotheses.size());
    for (int64_t example = 0; example < std::ssize(outputs); ++example)
      outputs[example] = result.Output(*inputs, example);
    for (const Json& output : inputs->Join(std::move(outputs))) {
      if (output.contains("lost")) continue;
      std::cout << (FLAGS_json ? JsonLine(output) : Printable(output.value("text", "")) + "\n");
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
