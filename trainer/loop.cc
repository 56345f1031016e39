#include "trainer/loop.h"

#include "base/progress.h"
#include "base/status.h"
#include "trainer/stop_signals.h"

namespace lockstep {
namespace {

using Pause = std::optional<std::string>;

absl::Status AfterStep(Loop& loop, const StepResult& result) {
  for (const auto& reporter : loop.reporters) RETURN_IF_ERROR(reporter->OnStep(result));
  RETURN_IF_ERROR(loop.runner.CallHooks(result));
  RETURN_IF_ERROR(loop.runner.CheckSkips(result));
  if (!Interval{.steps = loop.options.replica_check_every}.IsDue(result.position))
    return absl::OkStatus();
  return loop.runner.store().CheckReplicas();
}

absl::Status Save(Loop& loop) {
  for (const auto& reporter : loop.reporters) RETURN_IF_ERROR(reporter->BeforeCheckpoint());
  return loop.checkpointer.Save();
}

// Saves the last whole step, and returns the error with which the run ends.
absl::Status GiveUp(Loop& loop, const std::string& failure, bool is_saved) {
  const int64_t step = loop.runner.position().step;
  if (step == 0) return BadInput(failure, "\nNo step had finished, so there is nothing to save.");
  if (!is_saved) RETURN_IF_ERROR(Save(loop));
  // A rank that ended earlier would end the job before the checkpoint is written.
  RETURN_IF_ERROR(loop.communicator.StartBarrier()->Wait());
  return BadInput(failure, "\nThe run is saved at step ", step,
                  ". Once that is mended, the same command resumes.");
}

// Returns whether the step is among the best, and so must be saved.
absl::StatusOr<bool> EvaluateIfDue(Loop& loop, const Position& position) {
  if (!loop.selection.IsDue(position)) return false;
  Updater& updater = loop.runner.updater();
  DevResult result;
  RETURN_IF_ERROR(updater.WithModelWeights([&] {
    ASSIGN_OR_RETURN(result, loop.selection.Judge(position, loop.communicator, loop.evaluation));
    return absl::OkStatus();
  }));
  if (result.failure) return GiveUp(loop, *result.failure, /*is_saved=*/false);
  result.lowers_rate = loop.selection.IsScheduled(position) &&
                       updater.AfterEvaluation(loop.selection.stale_evaluations());
  for (const auto& reporter : loop.reporters) RETURN_IF_ERROR(reporter->OnEvaluation(result));
  return result.is_ranked;
}

Votes Vote(const Loop& loop, const Stopwatch& since_save) {
  const auto passed = [](const Stopwatch& clock, double limit) {
    return limit > 0 && clock.Seconds() >= limit;
  };
  return {.signal = StopSignals::Received(),
          .time_limit = passed(loop.since_start, loop.saving.time_limit_seconds),
          .checkpoint = passed(since_save, loop.saving.interval.seconds)};
}

Pause PauseAfter(const Loop& loop, const Votes& votes, int64_t steps_taken) {
  if (votes.signal) return "a signal";
  if (votes.time_limit) return "--time_limit";
  if (steps_taken == loop.saving.stop_after_steps) return "--stop_after_steps";
  return std::nullopt;
}

}  // namespace

absl::StatusOr<Pause> Loop::Run() {
  StepSource steps(data, options.plan, communicator, evaluation.loader_threads, runner.position());
  if (runner.position().step == 0) RETURN_IF_ERROR(EvaluateIfDue(*this, {}).status());
  if (selection.owes_evaluation()) {
    process_progress->step = runner.position().step;
    RETURN_IF_ERROR(EvaluateIfDue(*this, runner.position()).status());
    RETURN_IF_ERROR(Save(*this));
  }
  Stopwatch since_save;
  bool is_saved = true;
  Pause pause;
  for (int64_t taken = 1; !IsFinished(); ++taken) {
    if (pause) return pause;
    process_progress->step = runner.position().step + 1;
    const Stopwatch loading;
    ASSIGN_OR_RETURN(const std::optional<Step> step, steps.Next());
    const double load_seconds = loading.Seconds();
    ASSIGN_OR_RETURN(StepResult result,
                     runner.Run(step.value(), [&] { return Vote(*this, since_save); }));
    if (!result.failure.empty()) return GiveUp(*this, result.failure, is_saved);
    result.timings.load = load_seconds;
    RETURN_IF_ERROR(AfterStep(*this, result));
    ASSIGN_OR_RETURN(const bool is_ranked, EvaluateIfDue(*this, result.position));
    pause = PauseAfter(*this, result.votes, taken);
    is_saved = is_ranked || pause || IsFinished() || result.votes.checkpoint ||
               saving.interval.IsDue(result.position);
    if (is_saved) {
      RETURN_IF_ERROR(Save(*this));
      since_save.Lap();
    }
  }
  return std::nullopt;
}

}  // namespace lockstep
