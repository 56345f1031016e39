#pragma once

#include <absl/status/status.h>

#include "eval/evaluator.h"
#include "trainer/reporters/dev_summary.h"
#include "trainer/reporters/drift.h"
#include "trainer/step/step_result.h"

namespace lockstep {

struct DevResult {
  Position position;  // Its step is 0 for the weights from which the run starts.
  DevSummary summary;
  bool is_best = false;
  bool is_ranked = false;  // The step is among the best few.
  bool lowers_rate = false;
  std::vector<DriftedWord> drift = {};
  RunScores so_far = {};  // They include this evaluation.
  Evaluation evaluation = {};
  std::optional<std::string> failure = {};  // If the reward has failed, the rest is incomplete.
};

// Shows or records a run. It lives on rank 0 alone and has no communicator, so it cannot deadlock.
class Reporter {
 public:
  virtual ~Reporter() = default;

  virtual absl::Status OnStep(const StepResult& result) = 0;
  virtual absl::Status OnEvaluation(const DevResult& result) = 0;
  // Gets the evaluation of average/, after the last step.
  virtual absl::Status OnAverage(const Evaluation& evaluation) = 0;
  // What it has been told so far must be on the disk when this returns.
  virtual absl::Status BeforeCheckpoint() = 0;
};

}  // namespace lockstep
