// What a run reads and checks before it starts its ranks.
#pragma once

#include <absl/status/statusor.h>

#include "trainer/run.h"

namespace lockstep {

// Returns the options that load a folder which the run with these options has written.
TaskOptions TaskOptionsFor(const std::filesystem::path& folder, TaskOptions options);

struct RunInputs {
  // With a checkpoint, the model is that checkpoint's, and data that differ are refused.
  static absl::StatusOr<RunInputs> Open(const RunOptions& options,
                                        const std::optional<Checkpoint>& checkpoint);

  // Returns what a checkpoint records of the flags and the data.
  Json Identity(const RunOptions& options) const;
  // Returns how many further copies of the trained weights the moving average and the leash keep.
  int WeightCopies(const RunOptions& options) const;
  Workload ToWorkload(const RunOptions& options) const;

  std::unique_ptr<Task> task;
  std::optional<TrainingData> train;
  std::unique_ptr<Dataset> dev;  // It is null without a dev set.
  Scorer scorer;
  std::optional<Checkpoint> branched_from;  // A new run takes its optimizer from there.
  std::string model_commit;  // It is empty unless the run began from a model on the hub.
  bool has_portable_bits = false;
  bool starts_trained = false;  // Its first weights are worth scoring.
};

}  // namespace lockstep
