#include <absl/strings/str_replace.h>

#include <iostream>

#include "base/file.h"
#include "base/program/command_line.h"
#include "base/program/program.h"
#include "base/shipped.h"
#include "base/status.h"
#include "base/text/text.h"
#include "trainer/run.h"
#include "trainer/run_flags.h"

namespace lockstep {
namespace {

constexpr std::string_view kUsage = R"(Trains a model, with the same bits on any number of ranks.

  tools/bazel run //trainer:train
  tools/bazel run //trainer:train -- --train=train.jsonl --dev=dev.jsonl --out=runs/mine
  tools/bazel run //trainer:train -- --model=t5-small --train=articles.jsonl --dev=dev.jsonl)";

constexpr std::string_view kAfterDemo = R"(
To try next:
  The same bits from one rank:
    tools/bazel run //trainer:train -- --flagfile=$0/flags.txt --nproc=1 --out=$0-alone
    cmp $0/final/model.safetensors $0-alone/final/model.safetensors
  Scores and outputs:
    tools/bazel run //eval:evaluate -- --model=$0/best --data=trainer/demo/$1/dev.jsonl --out=$0/dev
)";

// Puts the recipe and the corpus of the model's task under the user's flags. Returns what to print
// at the end, with $0 for the run's folder.
absl::StatusOr<std::string> SetDemoFlags(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const ModelFamily* family, FamilyOf(FLAGS_model));
  const std::string& task = family->demo;
  if (task.empty()) return BadInput("--train is needed, as ", FLAGS_model, " has no demo");
  ASSIGN_OR_RETURN(const std::filesystem::path demo, ShippedFile("trainer/demo/" + task));
  RETURN_IF_ERROR(SetFlags({"--flagfile", demo / "demo.flags", "--train", demo / "train.jsonl",
                            "--dev", demo / "dev.jsonl"}));
  RETURN_IF_ERROR(SetFlags(arguments));
  std::cout << "No --train was given, so this is the demo, on synthetic " << task << ".\n";
  ASSIGN_OR_RETURN(const std::string more, ReadFile(demo / "next.txt"));
  return AsTyped(absl::StrReplaceAll(kAfterDemo, {{"$1", task}}) + more);
}

// Sets --out to the folder in which this run was interrupted, or else to a new one.
void ChooseRunFolder(std::string_view name) {
  FLAGS_out = absl::StrCat("runs/", name);
  for (int number = 2; Exists(FLAGS_out); ++number) {
    if (!Exists(FLAGS_out + "/final") &&
        DescribesThisRun(ReadFile(FLAGS_out + "/flags.txt").value_or(""))) {
      return;
    }
    FLAGS_out = absl::StrCat("runs/", name, "-", number);
  }
}

absl::Status Main(const Arguments& arguments) {
  const bool is_demo = gflags::GetCommandLineFlagInfoOrDie("train").is_default && FLAGS_dev.empty();
  ASSIGN_OR_RETURN(const std::string closing_text, is_demo ? SetDemoFlags(arguments) : "");
  if (FLAGS_train.empty()) return BadInput("--train needs the path of a corpus");
  if (FLAGS_out.empty()) ChooseRunFolder(is_demo ? "demo" : "run");
  ASSIGN_OR_RETURN(RunOptions options, RunOptionsFromFlags());
  options.closing_text = absl::StrReplaceAll(closing_text, {{"$0", ShellWord(FLAGS_out)}});
  return FLAGS_dry_run ? DryRun(options) : RunTraining(options);
}

}  // namespace
}  // namespace lockstep

int main(int argc, char** argv) {
  return lockstep::RunProgram(argc, argv, lockstep::kUsage, lockstep::Main);
}
