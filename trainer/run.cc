#include "trainer/run.h"

#include <algorithm>
#include <iostream>

#include "base/file.h"
#include "base/progress.h"
#include "base/status.h"
#include "eval/mean_reward.h"
#include "eval/replicas.h"
#include "models/io/model_folder.h"
#include "trainer/reporters/console.h"
#include "trainer/reporters/files.h"
#include "trainer/resume.h"
#include "trainer/run_folder.h"
#include "trainer/run_messages.h"
#include "trainer/stop_signals.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;
using Reporters = std::vector<std::unique_ptr<Reporter>>;

constexpr std::string_view kFromEarlierStart = "is from an earlier start";

struct Run {
  RunOptions options;
  Stopwatch since_start;
  std::optional<Checkpoint> checkpoint;
  RunInputs inputs;
  std::unique_ptr<FolderClaim> claim;  // Only where rank 0 is.

  int64_t first_step() const { return checkpoint ? checkpoint->step + 1 : 1; }
};

// As the first reporter, it ends the run before anything is written to a folder that is not its
// own.
class ClaimGuard final : public Reporter {
 public:
  explicit ClaimGuard(const FolderClaim& claim) : claim_(claim) {}

  absl::Status OnStep(const StepResult&) override { return claim_.Check(); }
  absl::Status OnEvaluation(const DevResult&) override { return claim_.Check(); }
  absl::Status OnAverage(const Evaluation&) override { return claim_.Check(); }
  absl::Status BeforeCheckpoint() override { return claim_.Check(); }

 private:
  const FolderClaim& claim_;
};

// Returns the flags that decide the run's result.
std::map<std::string, std::string> FlagsToShow(const RunOptions& options) {
  std::map<std::string, std::string> flags = options.recipe;
  flags.insert({{"model", options.task.model}, {"train", options.train_corpus}});
  if (!options.dev_corpus.empty()) flags["dev"] = options.dev_corpus;
  const auto [epochs, steps] = options.step.plan.length();
  if (epochs > 0) flags["max_epochs"] = absl::StrCat(epochs);
  if (steps > 0) flags["max_steps"] = absl::StrCat(steps);
  return flags;
}

absl::StatusOr<Reporters> OpenReporters(const Run& run, const ModelSelection& selection,
                                        const Communicator& communicator) {
  const RunOptions& options = run.options;
  const Pace pace(run.inputs.train->unit(), communicator);
  Reporters reporters;
  reporters.push_back(std::make_unique<ClaimGuard>(*run.claim));
  reporters.push_back(MakeConsoleReporter(pace, options.step.update.schedule.warmup_steps));
  ASSIGN_OR_RETURN(reporters.emplace_back(),
                   MakeFileReporter({.out = options.out,
                                     .flags = FlagsToShow(options),
                                     .log_every = options.log_every,
                                     .last_step = run.first_step() - 1,
                                     .repeats_evaluation = selection.owes_evaluation(),
                                     .scores = selection.Scores(),
                                     .dev = run.inputs.dev.get(),
                                     .scorer = run.inputs.scorer,
                                     .dev_corpus = options.dev_corpus},
                                    run.inputs.task->module(), pace));
  return reporters;
}

absl::Status PrepareFolder(const Run& run) {
  const fs::path& out = run.options.out;
  RETURN_IF_ERROR(run.claim->Check());
  RETURN_IF_ERROR(CheckpointFolder(out).TidyAfter(run.first_step() - 1));
  if (!run.checkpoint) RETURN_IF_ERROR(KeepEarlier(out / "metrics.jsonl", kFromEarlierStart));
  const std::string& commit = run.inputs.model_commit;
  return WriteFlags(
      out, run.options.flags + (commit.empty() ? "" : absl::StrCat(kCommitComment, commit, "\n")));
}

// Says whether every rank sees average/, and has room for it. `is_written` counts on rank 0. It is
// a collective.
absl::StatusOr<bool> CanLoadAverage(const Run& run, bool is_written, Communicator& communicator) {
  // This also waits until rank 0 has written the folder.
  ASSIGN_OR_RETURN(const int64_t memory, MemoryForEachRank(communicator));
  const ParameterCounts counts = CountParameters(run.inputs.task->module());
  const StoreOptions& store = run.options.step.store;
  // Shards come with room for gradient sums. A GPU's figure includes the memory that the run holds.
  const int64_t needed = (store.shards_model ? 16 : 8) * (counts.trained + counts.frozen) +
                         (communicator.device().is_cpu() ? 0 : 20 * counts.trained);
  const int sharers = store.shards_model ? store.GroupSize(communicator.size()) : 1;
  const bool can = memory >= needed / sharers &&
                   (communicator.rank() == 0 ? is_written : Exists(run.options.out / "average"));
  ASSIGN_OR_RETURN(const auto answers, communicator.AllGatherBytes(can ? "" : "no"));
  return std::ranges::count(answers, "no") == 0;
}

// Returns the dev scores of average/ on one line. It is a collective.
absl::StatusOr<std::string> ScoreAverage(const Run& run, const Loop& loop) {
  TaskOptions options = TaskOptionsFor(run.options.out / "average", run.options.task);
  options.lora = {};
  ASSIGN_OR_RETURN(const std::unique_ptr<Task> task, CreateTask(options));
  std::unique_ptr<ParameterStore> shards;
  if (const StoreOptions& store = run.options.step.store; store.shards_model) {
    ASSIGN_OR_RETURN(shards, InitializeStore(*task, RandomKey(0), loop.communicator, store));
  } else {
    RETURN_IF_ERROR(InitializeTask(*task, RandomKey(0), loop.communicator));
  }
  EvaluationOptions how = loop.evaluation;
  how.teamwork = shards.get();
  ASSIGN_OR_RETURN(Evaluation evaluation,
                   Evaluate(*task, *run.inputs.dev, run.inputs.scorer, loop.communicator, how));
  if (const Reward* reward = run.inputs.task->reward()) {
    ASSIGN_OR_RETURN(const auto failure,
                     AddRewards(*reward, *run.inputs.dev, loop.communicator, evaluation));
    if (failure) return BadInput(*failure);
  }
  for (const auto& reporter : loop.reporters) RETURN_IF_ERROR(reporter->OnAverage(evaluation));
  return evaluation.Summary();
}

// The mean is scored last, so that no fault in that can cost the run its models.
absl::Status Finish(const Run& run, const Loop& loop) {
  ASSIGN_OR_RETURN(const bool has_average, loop.checkpointer.PublishAverage());
  RETURN_IF_ERROR(loop.checkpointer.Finish());
  ASSIGN_OR_RETURN(const bool scores_average,
                   loop.selection.Ranking().size() < 2
                       ? false
                       : CanLoadAverage(run, has_average, loop.communicator));
  std::optional<std::string> average;
  if (scores_average) {
    ASSIGN_OR_RETURN(average, At("scoring average/", ScoreAverage(run, loop)));
  }
  if (loop.communicator.rank() == 0) PrintClosing(run.options, loop.selection, average);
  return absl::OkStatus();
}

// Says whether the run may have been shortened to the step of its pause, which was not evaluated.
bool MayLackLastEvaluation(const RunOptions& options, const Checkpoint& checkpoint) {
  const auto position = checkpoint.state.at("position").get<Position>();
  return !options.dev_corpus.empty() && options.step.plan.EndsAt(position) &&
         !options.selection.interval.IsDue(position) && !Exists(options.out / "final");
}

absl::Status RunRank(Run& run, Communicator& communicator) {
  const RunOptions& options = run.options;
  Task& task = *run.inputs.task;
  const bool writes = communicator.rank() == 0;
  if (writes) {
    PrintOpening(options, run.inputs, run.checkpoint, communicator);
    RETURN_IF_ERROR(PrepareFolder(run));
  }
  RETURN_IF_ERROR(CheckResources(options, run.inputs, communicator).status());
  ASSIGN_OR_RETURN(const std::unique_ptr<ParameterStore> store,
                   InitializeStore(task, RandomKey(options.step.plan.seed).With("weights"),
                                   communicator, options.step.store));
  StepRunner runner(task, *store, communicator, options.step);
  ModelSelection selection(task, run.inputs.dev.get(), run.inputs.scorer, options.selection,
                           run.inputs.starts_trained);
  Json identity = run.inputs.Identity(options);
  identity["kernels"] = KernelFingerprint(communicator.device(), run.inputs.has_portable_bits);
  Checkpointer checkpointer(
      task, runner, selection, communicator,
      {options.out, options.saving.keep_last, identity, options.task.lora.base_model});
  if (writes) RETURN_IF_ERROR(run.claim->Check());
  if (run.checkpoint) RETURN_IF_ERROR(checkpointer.Restore(*run.checkpoint));
  if (run.inputs.branched_from) RETURN_IF_ERROR(checkpointer.BranchFrom(*run.inputs.branched_from));
  ASSIGN_OR_RETURN(const Reporters reporters,
                   writes ? OpenReporters(run, selection, communicator) : Reporters());

  EvaluationOptions evaluation = options.evaluation;
  evaluation.teamwork = store.get();
  ASSIGN_OR_RETURN(evaluation.loader_threads,
                   ChooseLoaderThreads(evaluation.loader_threads, communicator));
  Loop loop{*run.inputs.train, options.step, options.saving, communicator,    runner,
            selection,         checkpointer, reporters,      run.since_start, evaluation};
  if (writes && loop.IsFinished()) std::cout << "The run has no steps left.\n";
  // final/ is the sign that a run is finished.
  if (writes && !loop.IsFinished()) {
    for (const char* outdated : {"final", "dev_average"})
      RETURN_IF_ERROR(KeepEarlier(options.out / outdated, kFromEarlierStart));
  }
  const absl::StatusOr<std::optional<std::string>> pause = loop.Run();
  RETURN_IF_ERROR(At(absl::StrCat("step ", process_progress->step.load()), pause.status()));
  if (writes) RETURN_IF_ERROR(run.claim->Check());
  if (!*pause) return Finish(run, loop);
  if (writes) {
    std::cout << "Paused by " << **pause << ", and saved as "
              << CheckpointFolder(options.out).Of(runner.position().step).string()
              << ". The same command resumes.\n";
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status RunTraining(const RunOptions& options) {
  Run run{.options = options};
  ASSIGN_OR_RETURN(const bool writes, HoldsRankZero());
  ASSIGN_OR_RETURN(run.claim, writes ? FolderClaim::Take(options.out) : nullptr);
  ASSIGN_OR_RETURN(run.checkpoint, CheckpointFolder(options.out).Latest());
  if (writes && !run.checkpoint) RETURN_IF_ERROR(CheckNoModels(options.out));
  if (run.checkpoint) {
    ASSIGN_OR_RETURN(run.options, OptionsToResume(options, *run.checkpoint));
    if (MayLackLastEvaluation(run.options, *run.checkpoint))
      run.checkpoint->state["owes_evaluation"] = true;
  }
  ASSIGN_OR_RETURN(run.inputs, RunInputs::Open(run.options, run.checkpoint));
  Workload workload = run.inputs.ToWorkload(options);
  workload.identity["checkpoint; to resume, every machine must see the same --out"] =
      absl::StrCat(run.first_step());
  const StopSignals signals;
  return RunJob(options.job, workload,
                [&](Communicator& communicator) { return RunRank(run, communicator); });
}

}  // namespace lockstep
