// The steps of a run in order, each with this rank's micro-batches loaded.
#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <optional>
#include <vector>

#include "data/batch_plan.h"
#include "models/task.h"

namespace lockstep {

// With the corpus, these fix which examples each step has and how they are augmented.
struct PlanOptions {
  uint64_t seed = 0;
  int micro_batches = 8;
  // The run ends at whichever comes first. 0 is no limit, and one must be set.
  int64_t max_epochs = 0;
  int64_t max_steps = 0;
  int64_t micro_batch_examples = 0;  // A cap beside the dataset's budget. 0: none.
};

struct Position {
  int64_t step = 0;  // Both from 1.
  int64_t epoch = 0;
  double done = 0;  // The share of the run that lies before this step.
  bool ends_epoch = false;
  bool ends_run = false;
};

struct LoadedMicroBatch {
  int64_t index;  // In the step's plan.
  std::unique_ptr<Batch> batch;
};

struct Step {
  Position position;
  StepPlan plan;                             // Of all ranks.
  std::vector<std::vector<int64_t>> counts;  // Of all ranks: [micro-batch][term].
  std::vector<LoadedMicroBatch> mine;
};

class StepSource {
 public:
  StepSource(const Dataset& dataset, const PlanOptions& options, int rank, int ranks);

  // Nothing after the run's last step.
  absl::StatusOr<std::optional<Step>> Next();

 private:
  void Advance();

  const Dataset& dataset_;
  const PlanOptions options_;
  const int rank_;
  const int ranks_;
  Position position_;
  std::vector<StepPlan> epoch_plan_;
  size_t taken_ = 0;  // Of the epoch's steps.
};

}  // namespace lockstep
