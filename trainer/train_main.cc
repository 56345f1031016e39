#include <absl/strings/str_replace.h>

#include <iostream>

#include "base/file.h"
#include "base/program/command_line.h"
#include "base/program/program.h"
#include "base/shipped.h"
#include "base/status.h"
#include "base/text/text.h"
#include "models/lora/adapter.h"
#include "trainer/run.h"
#include "trainer/run_flags.h"
#include "trainer/run_folder.h"

namespace lockstep {
namespace {

constexpr std::string_view kUsage = R"(Trains a model, with the same bits on any number of ranks.

Try it on a small synthetic corpus:
  tools/bazel run //trainer:train
Fine-tune Whisper, or a summarizer:
  tools/bazel run //trainer:train -- --model=openai/whisper-tiny --train=train.jsonl --dev=dev.jsonl --out=runs/mine
  tools/bazel run //trainer:train -- --model=facebook/bart-base --train=articles.jsonl --dev=dev.jsonl --out=runs/bart
Train a recognizer from scratch:
  tools/bazel run //trainer:train -- --train=train.jsonl --dev=dev.jsonl --out=runs/scratch
Resume a run, or make it longer:
  tools/bazel run //trainer:train -- --out=runs/mine
  tools/bazel run //trainer:train -- --out=runs/mine --max_epochs=50
List only the flags that one model takes, with that model's defaults:
  tools/bazel run //trainer:train -- --model=openai/whisper-tiny --help)";

constexpr std::string_view kAfterDemo = R"(
To try next:
  The same bits from one rank:
    tools/bazel run //trainer:train -- --flagfile=$0/flags.txt --nproc=1 --out=$0-alone
    cmp $0/final/model.safetensors $0-alone/final/model.safetensors
  Scores and outputs:
    tools/bazel run //eval:evaluate -- --model=$0/best --data=trainer/demo/$1/dev.jsonl --out=$0/dev
)";

// Adapters start from 0, and need about ten times the rate of a whole pretrained model.
Json DefaultsOfAdapter(const std::string& model) {
  if (FlagText("lora_rank") == "0" && !HoldsAdapter(model)) return Json::object();
  return {{"learning_rate", 5e-4}, {"warmup_steps", 20}, {"clip_norm", 1}};
}

absl::StatusOr<std::set<std::string>> FitHelpToRun() {
  SetUnlessGiven(DefaultsOfAdapter(FlagText("model")));
  return FitHelpToModel();
}

// Returns the values that a model gives to flags which its user has not set.
absl::StatusOr<Json> DefaultsOf(const std::string& model) {
  ASSIGN_OR_RETURN(const ModelFamily* family, FamilyOf(model, FlagText("base_model")));
  Json defaults = family->defaults;
  defaults.update(DefaultsOfAdapter(model));
  if (family->usual_reward.empty() || FlagText("rl_weight") == "0") return defaults;
  defaults["rl_reward"] = family->usual_reward;
  if (!FlagText("rl_reward_command").empty())
    defaults.update({{"rl_reward", "command"}, {"best_by", kRewardKey}});
  return defaults;
}

// Puts the recipe and the corpus of the model's task under the user's flags. Returns what to print
// at the end, with $0 for the run's folder.
absl::StatusOr<std::string> SetDemoFlags(const Arguments& arguments) {
  const std::string model = FlagText("model");
  ASSIGN_OR_RETURN(const ModelFamily* family, FamilyOf(model, FlagText("base_model")));
  const std::string& task = family->demo;
  if (task.empty()) return BadInput("--train is needed, as ", model, " has no demo");
  ASSIGN_OR_RETURN(const std::filesystem::path demo, ShippedFile("trainer/demo/" + task));
  RETURN_IF_ERROR(SetFlags({"--flagfile", demo / "demo.flags", "--train", demo / "train.jsonl",
                            "--dev", demo / "dev.jsonl"}));
  // The demo's recipe is for a preset, and its rate would be too high for a pretrained model.
  ASSIGN_OR_RETURN(const Json defaults, DefaultsOf(model));
  for (const auto& [name, value] : defaults.items())
    RETURN_IF_ERROR(SetFlags({absl::StrCat("--", name, "=", AsText(value))}));
  RETURN_IF_ERROR(SetFlags(arguments));
  std::cout << "No --train was given, so this is the demo, on synthetic " << task << ".\n";
  ASSIGN_OR_RETURN(const std::string more, ReadFile(demo / "next.txt"));
  return AsTyped(absl::StrReplaceAll(kAfterDemo, {{"$1", task}}) + more);
}

// Returns the folder in which this run was interrupted, or else a new one.
std::string ChooseRunFolder(std::string_view name) {
  std::string out = absl::StrCat("runs/", name);
  for (int number = 2; Exists(out); ++number) {
    if (!Exists(out + "/final") && DescribesThisRun(ReadFile(out + "/flags.txt").value_or("")))
      break;
    out = absl::StrCat("runs/", name, "-", number);
  }
  return out;
}

// A run that resumes takes its defaults from a checkpoint, since its first model may be gone.
absl::StatusOr<Json> DefaultsOfRun(const RunOptions& options) {
  const CheckpointFolder checkpoints(options.out);
  for (const int64_t step : checkpoints.StepsFromLast().value_or(std::vector<int64_t>())) {
    absl::StatusOr<Json> defaults = DefaultsOf(checkpoints.Of(step));
    if (defaults.ok()) return defaults;
  }
  return DefaultsOf(options.task.model);
}

bool NamesNoCorpus() { return AllValuesOf("train").empty() && FlagText("dev").empty(); }

// Puts the flags of the run in --out, if there is one, under the user's flags.
absl::Status TakeFlagsOfRun(const Arguments& arguments) {
  const std::filesystem::path out = FlagText("out");
  if (out.empty() || !HoldsRun(out)) return absl::OkStatus();
  // A pause was meant for the earlier start alone.
  RETURN_IF_ERROR(
      SetFlags({"--flagfile", out / "flags.txt", "--stop_after_steps=0", "--time_limit="}));
  // The demo's corpus moves with the installation.
  const std::filesystem::path corpora = std::filesystem::path(FlagText("train")).parent_path();
  if (corpora.parent_path().filename() == "demo" && !Exists(corpora)) {
    if (const auto demo = ShippedFile("trainer/demo/" + corpora.filename().string()); demo.ok())
      RETURN_IF_ERROR(SetFlags({"--train", *demo / "train.jsonl", "--dev", *demo / "dev.jsonl"}));
  }
  return SetFlags(arguments);
}

absl::Status Main(const Arguments& arguments) {
  if (NamesNoCorpus()) RETURN_IF_ERROR(TakeFlagsOfRun(arguments));
  const bool is_demo = NamesNoCorpus();
  if (is_demo && FlagText("keep_optimizer") == "true")
    return BadInput("--keep_optimizer needs --train");
  ASSIGN_OR_RETURN(const std::string closing_text, is_demo ? SetDemoFlags(arguments) : "");
  ASSIGN_OR_RETURN(RunOptions options, RunOptionsFromFlags());
  if (options.train_corpus.empty()) return BadInput("--train needs the path of a corpus");
  const bool chooses_folder = options.out.empty();
  const std::string_view name = is_demo ? "demo" : "run";
  if (chooses_folder) options.out = ChooseRunFolder(name);
  ASSIGN_OR_RETURN(const Json defaults, DefaultsOfRun(options));
  SetUnlessGiven(defaults);
  if (chooses_folder) RETURN_IF_ERROR(SetFlags({"--out", ChooseRunFolder(name)}));
  ASSIGN_OR_RETURN(options, RunOptionsFromFlags());
  options.closing_text =
      absl::StrReplaceAll(closing_text, {{"$0", ShellWord(options.out.native())}});
  return options.dry_run ? DryRun(options) : RunTraining(options);
}

}  // namespace
}  // namespace lockstep

int main(int argc, char** argv) {
  lockstep::DeclareRunFlags();
  return lockstep::RunProgram(argc, argv, lockstep::kUsage, lockstep::Main,
                              lockstep::Operands::kRefused, lockstep::FitHelpToRun);
}
