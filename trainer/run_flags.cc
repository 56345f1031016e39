#include "trainer/run_flags.h"

#include <absl/strings/str_split.h>

#include "base/program/command_line.h"
#include "base/status.h"

namespace lockstep {
namespace {

RunOptions Defaults() {
  RunOptions options;
  options.task.model = "conformer-tiny";
  return options;
}

absl::StatusOr<std::vector<std::string>> ParseList(std::string_view text) {
  return std::vector<std::string>(absl::StrSplit(text, ',', absl::SkipEmpty()));
}

SettingGroups SettingsOf(RunOptions& run) {
  // A resume compares the corpora by their contents.
  constexpr unsigned kPath = Setting::kFreeOnResume | Setting::kPerMachine;
  StepOptions& step = run.step;
  return {
      {"",
       {{"model", run.task.model,
         "A preset (conformer-tiny, conformer-base, conformer-joint-tiny, conformer-joint-base, "
         "t5-tiny), or a model folder or hub name to start from.",
         Setting::kPerMachine},
        {"train", run.train_corpus,
         "The training corpus; for speech, several with commas between them. Without it, the demo "
         "runs.",
         kPath},
        {"dev", run.dev_corpus, "The corpus that chooses best/ and average/.", kPath},
        {"out", run.out,
         "The folder for the run's files, by default a new one under runs/. A run that it holds is "
         "resumed, with its own flags if there is no --train.",
         kPath}}},
      {"The run",
       {{"freeze", ParsedBy(run.freeze, "", ParseList),
         "Parameters or modules that are not trained, such as encoder,decoder.block.*.layer.0."},
        {"keep_optimizer", run.keep_optimizer,
         "Branch from the checkpoint that --model names: the new run starts with its weights and "
         "its optimizer's state."},
        {"data_slices", InRange(run.data_slices, 1, 10000),
         "Cut the training corpus into so many slices, and hold the index of one at a time."},
        {"dry_run", run.dry_run,
         "Check the corpora, load one epoch, and say what the run would need. It does not run the "
         "model, and writes nothing.",
         Setting::kFreeOnResume},
        {"log_every", InRange(run.log_every, 1, 1e12),
         "Steps between the records in metrics.jsonl and TensorBoard.", Setting::kFreeOnResume}}},
      step.plan.Settings(),
      step.update.schedule.Settings(),
      step.update.optimizer.Settings(),
      step.update.Settings(),
      step.Settings(),
      step.store.Settings(),
      run.saving.Settings(),
      run.selection.Settings()};
}

absl::Status CheckCombinations(const RunOptions& options) {
  const StepOptions& step = options.step;
  if (step.store.shards_optimizer && step.update.optimizer.kind == OptimizerKind::kAdafactor)
    return BadInput("--shard_optimizer is for adamw and sgd; Adafactor's state is small already");
  if (step.store.shards_model && step.update.optimizer.kind == OptimizerKind::kAdafactor) {
    return BadInput(
        "--shard_model is for adamw and sgd; Adafactor takes means over whole matrices, whose "
        "rounding would depend on the number of ranks");
  }
  if (step.store.shard_group_size > 0 && !step.store.shards_model)
    return BadInput("--shard_group_size needs --shard_model");
  if (options.selection.interval.seconds > 0) {
    return BadInput(
        "--eval_every takes steps or epochs: with a time, the machine's speed would choose the "
        "model");
  }
  if (options.dev_corpus.empty() && options.selection.patience > 0)
    return BadInput("--patience needs --dev");
  if (options.dev_corpus.empty() && step.update.schedule.decay == Decay::kPlateau)
    return BadInput("--schedule=plateau needs --dev");
  return CheckPrecision("--precision", step.precision, options.job);
}

std::map<std::string, std::string> Recipe(const Schedule& schedule) {
  std::map<std::string, std::string> recipe = ChangedFlags();
  std::erase_if(recipe,
                [](const auto& flag) { return HasRule(flag.first, Setting::kFreeOnResume); });
  if (!schedule.DependsOnRunLength()) {
    recipe.erase("max_epochs");
    recipe.erase("max_steps");
  }
  return recipe;
}

}  // namespace

void DeclareRunFlags() {
  RunOptions options = Defaults();
  DeclareModelFlags(Setting::kTrain, SettingsOf(options), options);
}

absl::StatusOr<RunOptions> RunOptionsFromFlags() {
  RunOptions options = Defaults();
  RETURN_IF_ERROR(ReadModelFlags(Setting::kTrain, SettingsOf(options), options));
  RETURN_IF_ERROR(CheckCombinations(options));
  PlanOptions& plan = options.step.plan;
  plan.max_epochs = plan.length().OrDefault().epochs;
  options.step.hooks = RegisteredHooks();
  options.flags = FlagsAsFlagfile();
  options.shared_flags = FlagsThatRanksShare();
  options.recipe = Recipe(options.step.update.schedule);
  return options;
}

bool DescribesThisRun(std::string_view flagfile) {
  const auto fixed_lines = [](std::string_view text) {
    std::set<std::string> lines = absl::StrSplit(text, '\n', absl::SkipEmpty());
    std::erase_if(lines, [](const std::string& line) {
      const std::string_view name = FlagOfLine(line);
      return line.starts_with('#') ||
             (HasRule(name, Setting::kFreeOnResume) && name != "train" && name != "dev");
    });
    return lines;
  };
  const std::set<std::string> stored = fixed_lines(flagfile);
  const std::set<std::string> present = fixed_lines(FlagsAsFlagfile());
  const std::map<std::string, std::string> changed = ChangedFlags();
  // An earlier release wrote no line for a flag that it lacked, which is then at its default.
  const auto is_stored = [&](const std::string& line) {
    return stored.contains(line) || !changed.contains(std::string(FlagOfLine(line)));
  };
  return std::ranges::includes(present, stored) && std::ranges::all_of(present, is_stored);
}

}  // namespace lockstep
