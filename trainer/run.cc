#include "trainer/run.h"

#include <algorithm>
#include <iostream>

#include "base/file.h"
#include "base/progress.h"
#include "base/status.h"
#include "base/text/text.h"
#include "models/io/model_folder.h"
#include "trainer/reporters/console.h"
#include "trainer/reporters/files.h"
#include "trainer/run_folder.h"
#include "trainer/run_inputs.h"
#include "trainer/stop_signals.h"
#include "trainer/store/memory_advice.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;
using Reporters = std::vector<std::unique_ptr<Reporter>>;

constexpr std::string_view kFromEarlierStart = "is from an earlier start";

struct Run {
  const RunOptions& options;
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
  absl::Status BeforeCheckpoint() override { return claim_.Check(); }

 private:
  const FolderClaim& claim_;
};

std::string Rounded(int64_t count) {
  if (count == 0) return "no";
  return count < 999'500'000 ? absl::StrFormat("%.3gM", count / 1e6)
                             : absl::StrFormat("%.3gB", count / 1e9);
}

void PrintOpening(const Run& run, const Communicator& communicator) {
  const RunOptions& options = run.options;
  const ParameterCounts counts = CountParameters(run.inputs.task->module());
  std::cout << absl::StreamFormat(
      "Training %s (%s trained and %s frozen parameters) on %d examples, with %d %s %s, into %s\n",
      options.task.model, Rounded(counts.trained), Rounded(counts.frozen),
      run.inputs.train->examples(), communicator.size(),
      c10::DeviceTypeName(communicator.device().type()),
      communicator.size() == 1 ? "rank" : absl::StrCat("ranks over ", communicator.backend()),
      options.out.string());
  if (run.checkpoint) std::cout << "Resuming from " << run.checkpoint->folder.string() << "\n";
  std::cout << std::flush;
  const int idle = communicator.size() - options.step.plan.micro_batches;
  LOG_IF(WARNING, idle > 0) << idle << " of the " << communicator.size()
                            << " ranks will idle, as --micro_batches is "
                            << options.step.plan.micro_batches;
  const std::string kernels =
      KernelFingerprint(communicator.device(), run.inputs.has_portable_bits);
  LOG_IF(WARNING, run.checkpoint && run.checkpoint->state.at("kernels") != kernels)
      << "the bits will differ from an unbroken run's: the checkpoint is from "
      << Printable(run.checkpoint->state.at("kernels").get<std::string>()) << ", and this is "
      << kernels;
}

void PrintClosing(const RunOptions& options, const ModelSelection& selection) {
  const auto folder = [&](const char* name) { return (options.out / name).string(); };
  if (selection.StopsEarly())
    std::cout << "\nStopped early: " << selection.stale_evaluations()
              << " evaluations brought no new best.\n";
  if (const std::optional<DevSummary>& best = selection.best()) {
    std::cout << "\nThe best model is " << folder("best") << ", from step " << best->step
              << ": dev " << best->text << "\n";
    if (const std::optional<std::string> start = selection.UnbeatenStart())
      std::cout << "No step beat the model from which the run started: dev " << *start << "\n";
    std::cout << SettingsAsText(best->scores);
    for (const DevOutput& sample : best->samples)
      std::cout << "\n  reference: " << Printable(sample.reference)
                << "\n  model:     " << Printable(sample.text) << "\n";
    if (!best->samples.empty() && std::ranges::all_of(best->samples, IsBlank, &DevOutput::text))
      std::cout << "\nThe model writes nothing yet. " << kHowToGetMoreSteps << "\n";
  }
  std::cout << "\nThe last model is " << folder("final");
  if (selection.Ranking().size() > 1 && Exists(folder("average")))
    std::cout << ", and the mean of the best few is " << folder("average");
  std::cout << ".\nThe curves are in " << folder("report.html") << ".\n" << options.closing_text;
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
                                     .title = absl::StrCat(options.task.model, " on ",
                                                           options.train_corpus.string()),
                                     .log_every = options.log_every,
                                     .last_step = run.first_step() - 1,
                                     .best = selection.best()},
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

absl::Status WarnOfTooLittleMemory(Task& task, const StepOptions& options,
                                   Communicator& communicator) {
  ASSIGN_OR_RETURN(const int64_t bytes, MemoryForEachRank(communicator));
  ParameterCounts counts = CountParameters(task.module());
  // GPUs share no placeholder, and its values may have 16 bits.
  if (!communicator.device().is_cpu()) counts.placeholders /= 2;
  const int copies =
      (options.update.ema_decay > 0 ? 1 : 0) + (task.starting_weights() != nullptr ? 1 : 0);
  const MemoryNeeds needs{counts, options.store, options.update.optimizer.NumbersForEachWeight(),
                          copies, communicator.size()};
  const std::optional<std::string> advice = needs.Advice(bytes);
  if (advice && communicator.rank() == 0) LOG(WARNING) << *advice;
  return absl::OkStatus();
}

absl::Status RunRank(Run& run, Communicator& communicator) {
  const RunOptions& options = run.options;
  Task& task = *run.inputs.task;
  const bool writes = communicator.rank() == 0;
  if (writes) {
    PrintOpening(run, communicator);
    RETURN_IF_ERROR(PrepareFolder(run));
  }
  RETURN_IF_ERROR(WarnOfTooLittleMemory(task, options.step, communicator));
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
  if (writes && !loop.IsFinished())
    RETURN_IF_ERROR(KeepEarlier(options.out / "final", kFromEarlierStart));
  const absl::StatusOr<std::optional<std::string>> pause = loop.Run();
  RETURN_IF_ERROR(At(absl::StrCat("step ", process_progress->step.load()), pause.status()));
  if (writes) RETURN_IF_ERROR(run.claim->Check());
  if (!*pause) RETURN_IF_ERROR(checkpointer.Finish());
  if (!writes) return absl::OkStatus();
  if (*pause) {
    std::cout << "Paused by " << **pause << ", and saved as "
              << CheckpointFolder(options.out).Of(runner.position().step).string()
              << ". The same command resumes.\n";
  } else {
    PrintClosing(options, selection);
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
  ASSIGN_OR_RETURN(run.inputs, RunInputs::Open(options, run.checkpoint));
  Workload workload = run.inputs.ToWorkload(options);
  workload.identity["checkpoint; to resume, every machine must see the same --out"] =
      absl::StrCat(run.first_step());
  const StopSignals signals;
  return RunJob(options.job, workload,
                [&](Communicator& communicator) { return RunRank(run, communicator); });
}

}  // namespace lockstep
