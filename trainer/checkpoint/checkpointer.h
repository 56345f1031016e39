// Saves and restores a run, and publishes its models.
#pragma once

#include <absl/status/status.h>

#include <filesystem>

#include "trainer/checkpoint/checkpoint_folder.h"
#include "trainer/checkpoint/model_selection.h"
#include "trainer/step/step_runner.h"

namespace lockstep {

// Saves the task's model in place of `folder`, in one step.
absl::Status PublishModel(Task& task, const std::filesystem::path& folder);

// Every rank has one and makes the same calls. Rank 0 alone writes.
class Checkpointer {
 public:
  struct Options {
    std::filesystem::path out;
    int64_t keep_last;
    Json identity;           // It goes into each checkpoint's state.
    std::string base_model;  // As in LoraOptions.
  };

  Checkpointer(Task& task, StepRunner& runner, ModelSelection& selection,
               Communicator& communicator, Options options)
      : task_(task),
        runner_(runner),
        selection_(selection),
        communicator_(communicator),
        options_(std::move(options)),
        folder_(options_.out) {}

  // The task must have been created from the checkpoint's folder, which gave it its weights. It is
  // a collective.
  absl::Status Restore(const Checkpoint& checkpoint);

  // Gives a new run the optimizer's state of another run's checkpoint, from whose folder the task
  // must have been created. It is a collective.
  absl::Status BranchFrom(const Checkpoint& checkpoint);

  // Writes the checkpoint of the last step, then best/ if that step is the best, and only then
  // prunes. It is a collective, and fails if the ranks' weights differ.
  absl::Status Save();

  // Writes average/ on rank 0, and returns whether it did.
  absl::StatusOr<bool> PublishAverage() const;

  // Writes final/, which is the sign that a run is finished. It is a collective.
  absl::Status Finish();

 private:
  bool Writes() const { return communicator_.rank() == 0; }
  absl::Status Write(const NamedTensors& optimizer);
  // Returns whether any of the steps had a whole checkpoint.
  absl::StatusOr<bool> PublishMean(std::vector<int64_t> steps, const char* name) const;

  Task& task_;
  StepRunner& runner_;
  ModelSelection& selection_;
  Communicator& communicator_;
  const Options options_;
  CheckpointFolder folder_;
};

}  // namespace lockstep
