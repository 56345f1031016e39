// One step: forward and backward passes, the sum over the ranks, and the update or the skip.
#pragma once

#include <absl/status/statusor.h>

#include <vector>

#include "comm/communicator.h"
#include "models/nn/precision.h"
#include "models/task.h"
#include "trainer/hook.h"
#include "trainer/optim/updater.h"
#include "trainer/step/loss_scale.h"
#include "trainer/step/step_source.h"
#include "trainer/store/parameter_store.h"

namespace lockstep {

struct StepOptions {
  PlanOptions plan;
  StoreOptions store;
  UpdateOptions update;
  Precision precision = Precision::kFp32;
  int64_t loss_scale_window = 2000;
  int64_t max_skipped_steps = 10;
  int64_t replica_check_every = 1000;
  std::vector<Hook*> hooks;  // They are not owned. Each rank has its own copy of them.

  SettingGroup Settings() {
    return {"Numerics",
            {{"precision", OneOf(precision, TrainingPrecisions()),
              "Of matrix products in training: fp32, tf32 (GPUs only), bf16 or fp16. Weights and "
              "losses stay in fp32."},
             {"loss_scale_window", InRange(loss_scale_window, 1, 1e12),
              "In fp16, so many steps without an overflow double the loss scale."},
             {"max_skipped_steps", InRange(max_skipped_steps, 1, 1e12),
              "So many steps in a row with a gradient that is not finite end the run.",
              Setting::kFreeOnResume},
             {"replica_check_every", InRange(replica_check_every, 0, 1e12),
              "Steps between comparisons of the ranks' weights. 0: only before each checkpoint.",
              Setting::kFreeOnResume}}};
  }
};

class StepRunner {
 public:
  // The store has the task's weights. All three must outlive the runner.
  StepRunner(Task& task, ParameterStore& store, Communicator& communicator,
             const StepOptions& options);

  // Runs a step, and asks for this rank's votes when its own work is done. It is a collective.
  absl::StatusOr<StepResult> Run(const Step& step, absl::FunctionRef<Votes()> vote);

  // Fails once too many steps in a row have been skipped.
  absl::Status CheckSkips(const StepResult& last) const;

  const Position& position() const { return position_; }  // It is the last step's position.
  Updater& updater() { return updater_; }
  ParameterStore& store() { return store_; }

  // Calls each hook's AfterStep. It is a collective.
  absl::Status CallHooks(const StepResult& result);

  // Returns all that a checkpoint needs of the runner, apart from the tensors.
  Json State() const;
  void Restore(const Json& state);

 private:
  absl::Status RunMicroBatches(const Step& step, const at::Tensor& notes, Timings& timings);
  // Returns the first of the ranks' failures that is not empty.
  absl::StatusOr<std::string> FirstFailure(const std::string& own);
  // Returns whether all losses are finite.
  bool ReadNotes(const Step& step, const at::Tensor& notes, StepResult& result) const;
  void Skip(const Step& step, bool losses_are_finite, StepResult& result);
  bool ScalesLoss() const { return options_.precision == Precision::kFp16; }

  Task& task_;
  ParameterStore& store_;
  Communicator& communicator_;
  const StepOptions options_;
  const std::vector<LossTerm> terms_;
  Updater updater_;
  Position position_;
  Losses epoch_losses_;
  LossScale loss_scale_;
  int64_t skipped_in_a_row_ = 0;
};

}  // namespace lockstep
