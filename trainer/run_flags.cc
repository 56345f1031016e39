#include "trainer/run_flags.h"

#include <absl/strings/str_split.h>

#include "base/program/command_line.h"
#include "base/status.h"
#include "eval/common_flags.h"
#include "eval/rouge_flags.h"
#include "trainer/step_flags.h"
#include "trainer/task_flags.h"

DEFINE_string(model, "conformer-tiny",
              "A preset (conformer-tiny, conformer-base, conformer-joint-tiny, "
              "conformer-joint-base, t5-tiny), or a model folder or hub name to start from.");
DEFINE_string(train, "",
              "The training corpus; for speech, several with commas between them. Without it, the "
              "demo runs.");
DEFINE_string(dev, "", "The corpus that chooses best/ and average/.");
DEFINE_string(
    out, "",
    "The folder for the run's files; a run that it holds is resumed. Without it, one under runs/.");

const lockstep::FlagGroup run_group("The run");
DEFINE_string(
    freeze, "",
    "Parameters or modules that are not trained, such as encoder,decoder.block.*.layer.0.");
DEFINE_int64(data_slices, 1,
             "Cut the training corpus into so many slices, and hold the index of one at a time.");
DEFINE_bool(dry_run, false,
            "Load and batch one epoch without running the model, and write nothing.");
DEFINE_int64(log_every, lockstep::RunOptions().log_every,
             "Steps between the records in metrics.jsonl and TensorBoard.");

const lockstep::FlagGroup saving_group("Checkpoints and pauses");
DEFINE_string(
    checkpoint_every, "10m",
    "Steps (500), epochs (1epoch) or time (30m) between checkpoints, or several: 1epoch,30m.");
DEFINE_int64(keep_last, lockstep::SavingOptions().keep_last,
             "The latest checkpoints that are kept.");
DEFINE_int64(stop_after_steps, 0, "Save and pause after so many more steps. 0: never.");
DEFINE_string(time_limit, "", "Save and pause at the first step after so long, such as 3h50m.");

const lockstep::FlagGroup selection_group("Model selection");
DEFINE_string(eval_every, "1epoch",
              "Steps (500) or epochs (1epoch) between evaluations, or both: 500,1epoch. The last "
              "step is always evaluated.");
DEFINE_string(eval_precision, "fp32",
              "Of matrix products in evaluation: fp32, tf32 (GPUs only), bf16 or fp16.");
DEFINE_string(best_by, "",
              "The dev score that ranks the models, or loss. Without it, the model's first, such "
              "as wer or rouge1.");
DEFINE_int64(keep_best, lockstep::SelectionOptions().keep_best,
             "The best checkpoints that are kept. average/ is their mean.");
DEFINE_int64(patience, 0,
             "End the run after so many evaluations in a row without a new best. 0: never.");

namespace lockstep {
namespace {

// Every other flag is part of the recipe. The corpora are compared by their contents.
constexpr const char* kFreeOnResume[] = {"backend",
                                         "bucket_mb",
                                         "checkpoint_every",
                                         "data_root",
                                         "dev",
                                         "device",
                                         "keep_last",
                                         "loader_threads",
                                         "log_every",
                                         "max_skipped_steps",
                                         "nproc",
                                         "out",
                                         "patience",
                                         "recompute_activations",
                                         "replica_check_every",
                                         "run_commands",
                                         "shard_optimizer",
                                         "skip_bad_records",
                                         "stop_after_steps",
                                         "threads",
                                         "time_limit",
                                         "timeout",
                                         "train"};

std::map<std::string, std::string> Recipe(const Schedule& schedule) {
  std::map<std::string, std::string> recipe = ChangedFlags();
  for (const char* name : kFreeOnResume)
    recipe.erase(gflags::GetCommandLineFlagInfoOrDie(name).name);
  if (!schedule.DependsOnRunLength()) {
    recipe.erase("max_epochs");
    recipe.erase("max_steps");
  }
  return recipe;
}

absl::StatusOr<SavingOptions> SavingOptionsFromFlags() {
  SavingOptions options{.keep_last = FLAGS_keep_last, .stop_after_steps = FLAGS_stop_after_steps};
  ASSIGN_OR_RETURN(options.interval,
                   At("--checkpoint_every", Interval::Parse(FLAGS_checkpoint_every)));
  if (!FLAGS_time_limit.empty()) {
    ASSIGN_OR_RETURN(options.time_limit_seconds,
                     At("--time_limit", ParseSeconds(FLAGS_time_limit)));
  }
  return options;
}

absl::StatusOr<SelectionOptions> SelectionOptionsFromFlags(const Schedule& schedule) {
  SelectionOptions options{
      .best_by = FLAGS_best_by, .keep_best = FLAGS_keep_best, .patience = FLAGS_patience};
  ASSIGN_OR_RETURN(options.rouge, RougeOptionsFromFlags());
  ASSIGN_OR_RETURN(options.interval, At("--eval_every", Interval::Parse(FLAGS_eval_every)));
  if (options.interval.seconds > 0)
    return BadInput(
        "--eval_every takes steps or epochs: with a time, the machine's speed would choose the "
        "model");
  if (FLAGS_dev.empty() && options.patience > 0) return BadInput("--patience needs --dev");
  if (FLAGS_dev.empty() && schedule.decay == Decay::kPlateau)
    return BadInput("--schedule=plateau needs --dev");
  return options;
}

}  // namespace

bool DescribesThisRun(std::string_view flagfile) {
  const auto fixed_lines = [](std::string_view text) {
    std::vector<std::string> lines = absl::StrSplit(text, '\n');
    std::erase_if(lines, [](const std::string& line) { return line.starts_with('#'); });
    for (const std::string_view name : kFreeOnResume) {
      if (name == "train" || name == "dev") continue;
      std::erase_if(lines, [&](const std::string& line) {
        return line.starts_with(absl::StrCat("--", name, "="));
      });
    }
    return std::set(lines.begin(), lines.end());
  };
  const std::set<std::string> stored = fixed_lines(flagfile);
  const std::set<std::string> present = fixed_lines(FlagsAsFlagfile());
  const std::map<std::string, std::string> changed = ChangedFlags();
  // An earlier release wrote no line for a flag that it lacked, which is then at its default.
  const auto is_stored = [&](const std::string& line) {
    return stored.contains(line) || !changed.contains(line.substr(2, line.find('=') - 2));
  };
  return std::ranges::includes(present, stored) && std::ranges::all_of(present, is_stored);
}

absl::StatusOr<RunOptions> RunOptionsFromFlags() {
  RETURN_IF_ERROR(CheckRanges({
      {"data_slices", FLAGS_data_slices, 1, 10000},
      {"log_every", FLAGS_log_every, 1, 1e12},
      {"keep_last", FLAGS_keep_last, 1, 1e12},
      {"stop_after_steps", FLAGS_stop_after_steps, 0, 1e12},
      {"keep_best", FLAGS_keep_best, 1, 1000},
      {"patience", FLAGS_patience, 0, 1e12},
  }));
  RunOptions options{.task = TaskOptionsFromFlags(FLAGS_model),
                     .train_corpus = FLAGS_train,
                     .dev_corpus = FLAGS_dev,
                     .out = FLAGS_out,
                     .data_slices = FLAGS_data_slices,
                     .freeze = absl::StrSplit(FLAGS_freeze, ',', absl::SkipEmpty()),
                     .log_every = FLAGS_log_every,
                     .flags = FlagsAsFlagfile(),
                     .shared_flags = FlagsThatRanksShare()};
  ASSIGN_OR_RETURN(options.step, StepOptionsFromFlags());
  options.step.hooks = RegisteredHooks();
  options.recipe = Recipe(options.step.update.schedule);
  ASSIGN_OR_RETURN(options.saving, SavingOptionsFromFlags());
  ASSIGN_OR_RETURN(options.selection, SelectionOptionsFromFlags(options.step.update.schedule));
  RETURN_IF_ERROR(AddTaskFlags(options.selection.rouge, options.task));
  ASSIGN_OR_RETURN(options.job, JobOptionsFromFlags());
  ASSIGN_OR_RETURN(options.step.precision, PrecisionFromFlag("precision"));
  ASSIGN_OR_RETURN(const EvaluationOptions evaluation,
                   EvaluationOptionsFromFlags("eval_precision"));
  options.selection.precision = evaluation.precision;
  options.loader_threads = evaluation.loader_threads;
  return options;
}

}  // namespace lockstep
