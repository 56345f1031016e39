// One step: forward and backward passes, the sum over the ranks, clipping and the update.
#pragma once

#include <absl/status/statusor.h>

#include <vector>

#include "comm/communicator.h"
#include "eval/losses.h"
#include "models/task.h"
#include "trainer/adamw.h"
#include "trainer/flat_parameters.h"
#include "trainer/gradient_reducer.h"
#include "trainer/schedule.h"
#include "trainer/step_source.h"

namespace lockstep {

struct TrainOptions {
  PlanOptions plan;
  ReducerOptions reducer;
  AdamWOptions adamw;
  Schedule schedule;
  double clip_norm = 5;  // 0: no clipping.
};

// The same on every rank.
struct StepResult {
  Position position;
  Losses losses;
  int64_t examples = 0;
  double learning_rate = 0;
  double gradient_norm = 0;  // Before clipping.
  // The gradient was not finite or too large, so the weights and the optimizer stayed as they were.
  bool skipped = false;
  std::vector<int64_t> suspects;  // The examples of the micro-batches known to have caused that.
};

class StepRunner {
 public:
  // The task has its weights, on the communicator's device. Both outlive the runner.
  StepRunner(Task& task, Communicator& communicator, const TrainOptions& options);

  // A collective.
  absl::StatusOr<StepResult> Run(const Step& step);

 private:
  void RunMicroBatches(const Step& step, const at::Tensor& notes);
  StepResult ReadNotes(const Step& step, const at::Tensor& notes) const;

  Task& task_;
  Communicator& communicator_;
  const TrainOptions options_;
  const std::vector<LossTerm> terms_;
  FlatParameters parameters_;
  GradientReducer reducer_;
  AdamW optimizer_;
};

}  // namespace lockstep
