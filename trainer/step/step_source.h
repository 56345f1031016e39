// The steps of a run in order, each with this rank's micro-batches loaded.
#pragma once

#include <absl/status/statusor.h>

#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "base/setting.h"
#include "data/batching/batch_plan.h"
#include "eval/batch_loader.h"
#include "models/task.h"
#include "trainer/step/run_length.h"
#include "trainer/step/training_data.h"

namespace lockstep {

// With the corpus, these fix which examples each step has and how they are augmented.
struct PlanOptions {
  uint64_t seed = 0;
  int micro_batches = 8;
  // These two are as in RunLength.
  int64_t max_epochs = 0;
  int64_t max_steps = 0;
  int64_t micro_batch_examples = 0;
  EarlierLengths earlier_lengths = {};

  SettingGroup Settings() {
    return {
        "Steps",
        {{"seed", InRange(seed, 0, UINT64_MAX),
          "Decides the first weights, the order of the data, augmentation and dropout."},
         {"micro_batches", InRange(micro_batches, 1, 65536),
          "Micro-batches in a step, on all ranks together; so also the most ranks that have work."},
         {"micro_batch_examples", InRange(micro_batch_examples, 0, 1e9),
          "The most examples in a micro-batch. 0: as many as fit."},
         {"max_epochs", InRange(max_epochs, 0, 1e12),
          "The run ends after so many epochs. 0: no limit, or 30 if --max_steps is 0 too."},
         {"max_steps", InRange(max_steps, 0, 1e12),
          "The run ends after so many steps. 0: no limit."},
         {"earlier_lengths", ParsedBy(earlier_lengths, "", ParseEarlierLengths),
          "Lockstep writes this into flags.txt when a run is extended, so that the run can be "
          "repeated. 100:3epoch means that up to step 100 it was planned for 3 epochs."}}};
  }

  RunLength length() const { return {max_epochs, max_steps}; }
  // Returns the length for which the run was planned when it took this step.
  RunLength LengthAt(int64_t step) const {
    const auto earlier = earlier_lengths.lower_bound(step);
    return earlier == earlier_lengths.end() ? length() : earlier->second;
  }
  bool EndsAt(const Position& position) const { return length().EndsAt(position); }
};

struct LoadedMicroBatch {
  int64_t index;  // It is the micro-batch's place in the step's plan.
  std::unique_ptr<Batch> batch;
};

// It holds all that it needs, so it may outlive its slice.
struct Step {
  Position position;
  StepPlan plan;                              // It covers all ranks, as the next three fields do.
  std::vector<std::vector<int64_t>> counts;   // [micro-batch][term]
  std::vector<std::vector<std::string>> ids;  // [micro-batch][example]
  int64_t length = 0;                         // It is the examples' total length, without padding.
  std::vector<LoadedMicroBatch> mine;
};

// It loads the micro-batches of the next few steps while the caller works on one. It starts on a
// slice only when that slice's first step is asked for, so that one slice is in memory at a time.
class StepSource {
 public:
  // Begins with the step after `last`, and loads nothing of the steps before.
  StepSource(TrainingData& data, const PlanOptions& options, const Communicator& communicator,
             int loader_threads = 1, Position last = {});

  // Returns nothing after the run's last step. Do not call it again after an error.
  absl::StatusOr<std::optional<Step>> Next();

 private:
  struct StartedStep {
    Step step;  // Its batches are still null.
    std::vector<BatchLoader::Pending> batches;
  };

  bool ShouldStartAnother() const;
  absl::Status StartStep();
  absl::Status Advance();
  absl::Status PlanSlice();
  RandomKey SliceKey(std::string_view purpose) const;

  TrainingData& data_;
  const PlanOptions options_;
  const int rank_;
  const int ranks_;
  Position position_;                 // It is the position of the last step that was started.
  const Dataset* dataset_ = nullptr;  // It is the present slice, once that is planned.
  std::vector<StepPlan> slice_plan_;
  std::deque<StartedStep> started_;
  BatchLoader loader_;
};

}  // namespace lockstep
