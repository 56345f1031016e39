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
  int64_t keep_last = 2;         // With 1, a damaged checkpoint may have none to fall back to.
  int64_t stop_after_steps = 0;  // Of this start. 0: no limit, as in the next.
  double time_limit_seconds = 0;
};

struct Loop {
  Task& task;
  TrainingData& data;
  const StepOptions& options;
  const SavingOptions& saving;
  Communicator& communicator;
  StepRunner& runner;
  ModelSelection& selection;
  Checkpointer& checkpointer;
  std::span<const std::unique_ptr<Reporter>> reporters;
  Stopwatch since_start;  // Of the process, for the time limit.
  int loader_threads;

  bool IsFinished() const {
    return options.plan.EndsAt(runner.position()) || selection.StopsEarly();
  }

  // Goes on from the runner's position, and saves before it returns. Returns why it paused, or
  // nothing if the run is finished. A collective.
  absl::StatusOr<std::optional<std::string>> Run();
};

}  // namespace lockstep
