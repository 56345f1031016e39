#include <absl/strings/substitute.h>

#include <iostream>

#include "base/command_line.h"
#include "base/program.h"
#include "base/status.h"
#include "trainer/run.h"
#include "trainer/train_flags.h"

namespace lockstep {
namespace {

constexpr std::string_view kUsage = R"(Trains a model, with the same bits on any number of ranks.

  tools/bazel run //trainer:train
  tools/bazel run //trainer:train -- --train=train.jsonl --dev=dev.jsonl --out=runs/mine)";

constexpr std::string_view kAfterDemo = R"(
To try next:
  The same bits from one rank:
    tools/bazel run //trainer:train -- --flagfile=$0/flags.txt --nproc=1 --out=$0-alone
    cmp $0/final/model.safetensors $0-alone/final/model.safetensors
  Scores and transcripts:
    tools/bazel run //eval:evaluate -- --model=$0/best --data=trainer/demo/speech/dev.jsonl --out=$0/dev
  Your own recordings, listed in lines like {"audio_filepath": "a.wav", "text": "hello"}:
    tools/bazel run //trainer:train -- --train=train.jsonl --dev=dev.jsonl
)";

// Puts the demo's recipe and corpus under the user's flags.
absl::Status SetDemoFlags(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const std::filesystem::path recipe, ShippedFile("trainer/recipes/demo.flags"));
  ASSIGN_OR_RETURN(const std::filesystem::path corpus, ShippedFile("trainer/demo/speech"));
  RETURN_IF_ERROR(SetFlags(
      {"--flagfile", recipe, "--train", corpus / "train.jsonl", "--dev", corpus / "dev.jsonl"}));
  return SetFlags(arguments);
}

std::string NewRunFolder(std::string_view name) {
  std::string folder = absl::StrCat("runs/", name);
  std::error_code ignored;
  for (int number = 2; std::filesystem::exists(folder, ignored); ++number) {
    folder = absl::StrCat("runs/", name, "-", number);
  }
  return folder;
}

absl::Status Main(const Arguments& arguments) {
  const bool is_demo = gflags::GetCommandLineFlagInfoOrDie("train").is_default && FLAGS_dev.empty();
  if (is_demo) RETURN_IF_ERROR(SetDemoFlags(arguments));
  if (FLAGS_train.empty()) return BadInput("--train needs the path of a corpus");
  if (FLAGS_out.empty()) FLAGS_out = NewRunFolder(is_demo ? "demo" : "run");
  ASSIGN_OR_RETURN(RunOptions options, RunOptionsFromFlags());
  if (is_demo) {
    std::cout << "No --train was given, so this is the demo: synthetic spoken commands.\n";
    options.closing_text = absl::Substitute(kAfterDemo, FLAGS_out);
  }
  return RunTraining(options);
}

}  // namespace
}  // namespace lockstep

int main(int argc, char** argv) {
  return lockstep::RunProgram(argc, argv, lockstep::kUsage, lockstep::Main);
}
