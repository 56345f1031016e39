// The training loop, and the two kinds of thing that run beside it.
#pragma once

#include <absl/status/status.h>

#include <span>

#include "comm/communicator.h"
#include "eval/evaluator.h"
#include "trainer/step_runner.h"

namespace lockstep {

// Shows or records a run. It lives on rank 0 alone and has no communicator, so it cannot deadlock.
class Reporter {
 public:
  virtual ~Reporter() = default;

  virtual absl::Status OnStep(const StepResult& result) = 0;
  virtual absl::Status OnEvaluation(const Position& position, const Evaluation& evaluation,
                                    bool is_best) = 0;
};

// Runs on every rank after every step, and may use collectives. Whether it does must follow from
// `result` and from earlier collectives alone, never from a clock or the rank.
class Participant {
 public:
  virtual ~Participant() = default;

  virtual absl::Status AfterStep(const StepResult& result, Communicator& communicator) = 0;
};

// So many skipped steps in a row end the run with an error.
inline constexpr int kMaxSkippedSteps = 10;

// Trains an initialized task to the end of the plan. A collective.
absl::Status Train(Task& task, const Dataset& dataset, const TrainOptions& options,
                   Communicator& communicator, std::span<Participant* const> participants,
                   std::span<Reporter* const> reporters);

}  // namespace lockstep
