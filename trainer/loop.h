// The training loop.
#pragma once

#include <absl/status/statusor.h>

#include "base/stopwatch.h"
#include "trainer/checkpoint/checkpointer.h"
#include "trainer/reporters/reporter.h"

namespace lockstep {

// None of these changes the bits.
struct SavingOptions {
  Interval interval{.seconds = 600};
  int64_t keep_last = 2;  // With 1, a damaged checkpoint may have none to fall back to.
  int64_t stop_after_steps = 0;
  double time_limit_seconds = 0;

  SettingGroup Settings() {
    return {"Checkpoints and pauses",
            {{"checkpoint_every", ParsedBy(interval, "10m", Interval::Parse),
              "Steps (500), epochs (1epoch) or time (30m) between checkpoints, or several: "
              "1epoch,30m."},
             {"keep_last", InRange(keep_last, 1, 1e12), "The latest checkpoints that are kept."},
             {"stop_after_steps", InRange(stop_after_steps, 0, 1e12),
              "Save and pause after so many more steps. 0: never."},
             {"time_limit", ParsedBy(time_limit_seconds, "", ParseSeconds),
              "Save and pause at the first step after so long, such as 3h50m."}},
            Setting::kFreeOnResume};
  }
};

struct Loop {
  TrainingData& data;
  const StepOptions& options;
  const SavingOptions& saving;
  Communicator& communicator;
  StepRunner& runner;
  ModelSelection& selection;
  Checkpointer& checkpointer;
  std::span<const std::unique_ptr<Reporter>> reporters;
  Stopwatch since_start;         // The time limit counts from the start of the process.
  EvaluationOptions evaluation;  // Its number of loader threads is not 0.

  bool IsFinished() const {
    return options.plan.EndsAt(runner.position()) || selection.StopsEarly();
  }

  // Trains from the runner's position, and saves before it returns. It returns why it paused, or
  // nothing if the run is finished. It is a collective.
  absl::StatusOr<std::optional<std::string>> Run();
};

}  // namespace lockstep
