#include "trainer/optim/updater.h"

#include <absl/cleanup/cleanup.h>

#include <cmath>

#include "base/status.h"

namespace lockstep {

Updater::Updater(const FlatParameters& parameters, Shard shard, const UpdateOptions& options)
    : parameters_(parameters),
      shard_(std::move(shard)),
      options_(options),
      optimizer_(MakeOptimizer(parameters, shard_, options.optimizer)),
      average_(options.ema_decay > 0 ? parameters.weights.clone() : at::Tensor()) {}

absl::Status Updater::Update(GradientSum gradient, double norm, double done, RandomKey noise_key) {
  const double rate = Rate(done);
  ++updates_;
  if (options_.clip_norm > 0 && norm > options_.clip_norm)
    gradient.unit *= options_.clip_norm / norm;
  if (options_.gradient_noise > 0) gradient = WithNoise(gradient, noise_key);
  optimizer_->Update(gradient, rate, updates_);
  RETURN_IF_ERROR(shard_.Complete(parameters_.weights));
  if (!average_.defined()) return absl::OkStatus();
  // At first it forgets faster, so that the untrained weights soon leave it.
  const double decay = std::min(options_.ema_decay, (1.0 + updates_) / (10.0 + updates_));
  average_.lerp_(parameters_.weights, 1 - decay);
  return absl::OkStatus();
}

GradientSum Updater::WithNoise(const GradientSum& gradient, RandomKey key) const {
  const double deviation = std::sqrt(options_.gradient_noise / std::pow(updates_, 0.55));
  const at::Tensor noisy = at::zeros_like(parameters_.weights);
  at::Generator generator = at::globalContext().defaultGenerator(noisy.device()).clone();
  for (const FlatParameters::Entry& entry : parameters_.entries) {
    generator.set_current_seed(key.With(entry.name).bits());
    entry.In(noisy).normal_(0, deviation, generator).add_(gradient.Of(entry.In(gradient.values)));
  }
  return {noisy, 1};
}

bool Updater::AfterEvaluation(int64_t stale_evaluations) {
  const bool drops = options_.schedule.IsPlateau(stale_evaluations);
  plateaus_ += drops ? 1 : 0;
  return drops;
}

void Updater::SwapAverage() {
  if (!average_.defined()) return;
  for (const FlatParameters::Entry& entry : parameters_.entries) {
    const at::Tensor held = entry.In(parameters_.weights).clone();
    entry.In(parameters_.weights).copy_(entry.In(average_));
    entry.In(average_).copy_(held);
  }
}

absl::Status Updater::WithModelWeights(absl::FunctionRef<absl::Status()> body) {
  SwapAverage();
  const absl::Cleanup swap_back = [&] { SwapAverage(); };
  return body();
}

absl::Status Updater::WithTensors(const at::Tensor& room,
                                  absl::FunctionRef<absl::Status(const NamedTensors&)> body) {
  auto [packed, tensors] = optimizer_->state();
  NamedTensors whole = packed;
  const int64_t size = parameters_.weights.numel();
  for (int64_t used = 0; auto& [kind, flat] : whole) {
    if (!shard_.is_whole()) {
      used += size;
      flat = used <= room.numel() ? room.slice(0, used - size, used) : room.new_empty({size});
      for (const Shard::Span& span : shard_.spans())
        span.In(flat).copy_(span.InPacked(packed[kind]));
      RETURN_IF_ERROR(shard_.Complete(flat));
    }
    parameters_.AddViews(kind, flat, tensors);
  }
  // After the swap, this buffer has the weights that are trained.
  if (average_.defined()) parameters_.AddViews("trained", average_, tensors);
  RETURN_IF_ERROR(body(tensors));
  if (shard_.is_whole()) return absl::OkStatus();
  for (const auto& [kind, flat] : whole) {
    for (const Shard::Span& span : shard_.spans()) span.InPacked(packed[kind]).copy_(span.In(flat));
  }
  return absl::OkStatus();
}

void Updater::Restore(const Json& state) {
  updates_ = state.at("updates");
  plateaus_ = state.at("plateaus");
}

}  // namespace lockstep
