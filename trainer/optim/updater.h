// From a step's gradient to new weights: clipping, noise, the rate, the optimizer and the average.
#pragma once

#include <absl/functional/function_ref.h>

#include "base/json.h"
#include "base/random.h"
#include "models/objectives/starting_weights.h"
#include "trainer/optim/optimizer.h"
#include "trainer/optim/schedule.h"

namespace lockstep {

struct UpdateOptions {
  OptimizerOptions optimizer;
  Schedule schedule;
  double clip_norm = 5;
  double gradient_noise = 0;  // It follows Neelakantan et al. 2015.
  double ema_decay = 0;       // The moving average costs a copy of the weights.

  SettingGroup Settings() {
    return {"Optimization",
            {{"clip_norm", InRange(clip_norm, 0, 1e12),
              "A step's gradient is scaled down to this norm. 0: never."},
             {"gradient_noise", InRange(gradient_noise, 0, 1000),
              "The variance of the noise added to the first clipped gradient. It falls as "
              "update^-0.55."},
             {"ema_decay", InRange(ema_decay, 0, 0.999999),
              "Evaluate and save a moving average of the weights, with this decay, such as 0.999. "
              "0: the weights themselves."}}};
  }
};

// All ranks make the same calls. Those that return a status are collectives.
class Updater {
 public:
  // The store must outlive it.
  Updater(ParameterStore& store, const UpdateOptions& options);

  // Keeps a copy of the trained weights as they are now, which `start` then reads. A checkpoint
  // holds that copy, and restores it.
  void KeepStart(StartingWeights& start);

  // Returns the rate of the next update.
  double Rate(double done) const {
    return options_.schedule.Rate(updates_ - inherited_updates_ + 1, done, plateaus_);
  }

  absl::Status Update(GradientSum gradient, double norm, double done, RandomKey noise_key);

  // Lowers the rate if the schedule says so, and returns whether it did.
  bool AfterEvaluation(int64_t stale_evaluations);

  // Runs `body` while the module holds the weights that are evaluated and published. Those are the
  // moving average, if there is one.
  absl::Status WithModelWeights(absl::FunctionRef<absl::Status()> body);

  // Runs `body` on the other tensors that a checkpoint needs, each of them whole, and keeps what
  // `body` writes to them. Use the tensors inside WithModelWeights, both to save and to restore.
  absl::Status WithTensors(ParameterStore::TensorsUser body);
  Json State() const;
  void Restore(const Json& state);
  // Takes the state of another run, whose optimizer this one continues under its own schedule.
  void Inherit(const Json& state);

 private:
  GradientSum WithNoise(const GradientSum& gradient, RandomKey key) const;
  absl::Status SwapAverage();

  ParameterStore& store_;
  const FlatParameters& parameters_;
  const UpdateOptions options_;
  std::unique_ptr<Optimizer> optimizer_;
  at::Tensor average_;  // It is undefined without a moving average.
  at::Tensor start_;    // It is undefined unless it is kept.
  int64_t updates_ = 0;
  int64_t inherited_updates_ = 0;  // These are among the updates, but the schedule ignores them.
  int64_t plateaus_ = 0;
};

}  // namespace lockstep
