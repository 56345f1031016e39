#include "trainer/optim/updater.h"

#include <cmath>

#include "base/portable_math.h"
#include "base/status.h"
#include "kernels/update/noise.h"
#include "trainer/optim/pieces.h"

namespace lockstep {

Updater::Updater(ParameterStore& store, const UpdateOptions& options)
    : store_(store),
      parameters_(store.parameters()),
      options_(options),
      optimizer_(MakeOptimizer(parameters_, store.shard(), options.optimizer)),
      average_(options.ema_decay > 0 ? parameters_.weights.clone() : at::Tensor()) {}

void Updater::KeepStart(StartingWeights& start) {
  start_ = parameters_.weights.clone();
  for (size_t entry = 0; const at::Tensor& whole : store_.Wholes("start", start_))
    start.Add(parameters_.entries[entry++].parameter, whole);
}

absl::Status Updater::Update(GradientSum gradient, double norm, double done, RandomKey noise_key) {
  const double rate = Rate(done);
  ++updates_;
  if (options_.clip_norm > 0 && norm > options_.clip_norm)
    gradient.unit *= options_.clip_norm / norm;
  if (options_.gradient_noise > 0) gradient = WithNoise(gradient, noise_key);
  optimizer_->Update(gradient, rate, updates_);
  RETURN_IF_ERROR(store_.Publish());
  if (!average_.defined()) return absl::OkStatus();
  // At first it forgets faster, so that the untrained weights soon leave it.
  const double decay = std::min(options_.ema_decay, (1.0 + updates_) / (10.0 + updates_));
  ForEachPiece(average_.numel(), [&](int64_t first, int64_t size) {
    MoveTowards(parameters_.weights.narrow(0, first, size), 1 - decay,
                average_.narrow(0, first, size));
  });
  return absl::OkStatus();
}

GradientSum Updater::WithNoise(const GradientSum& gradient, RandomKey key) const {
  const double deviation = std::sqrt(options_.gradient_noise / portable::Pow(updates_, 0.55));
  const at::Tensor noisy = at::zeros_like(parameters_.weights);
  for (const FlatParameters::Entry& entry : parameters_.entries) {
    const int64_t size =
        std::clamp<int64_t>(entry.parameter.numel() - entry.first, 0, entry.end - entry.begin);
    const at::Tensor own = noisy.narrow(0, entry.begin, size);
    kernels::FillWithNoise(own, deviation, key.With(entry.name), entry.first);
    own.add_(gradient.Of(gradient.values.narrow(0, entry.begin, size)));
  }
  return {noisy, 1};
}

bool Updater::AfterEvaluation(int64_t stale_evaluations) {
  const bool drops = options_.schedule.IsPlateau(stale_evaluations);
  plateaus_ += drops ? 1 : 0;
  return drops;
}

absl::Status Updater::SwapAverage() {
  RETURN_IF_ERROR(store_.Settle());
  if (!average_.defined()) return absl::OkStatus();
  ForEachPiece(average_.numel(), [&](int64_t first, int64_t size) {
    const at::Tensor weights = parameters_.weights.narrow(0, first, size);
    const at::Tensor held = weights.clone();
    weights.copy_(average_.narrow(0, first, size));
    average_.narrow(0, first, size).copy_(held);
  });
  return absl::OkStatus();
}

absl::Status Updater::WithModelWeights(absl::FunctionRef<absl::Status()> body) {
  RETURN_IF_ERROR(SwapAverage());
  RETURN_IF_ERROR(body());
  return SwapAverage();
}

absl::Status Updater::WithTensors(ParameterStore::TensorsUser body) {
  Optimizer::State state = optimizer_->state();
  // After the swap, this buffer has the weights that are trained.
  if (average_.defined()) state.packed["trained"] = average_;
  if (start_.defined()) state.packed["start"] = start_;
  return store_.WithWhole(state.packed, [&](const NamedTensors& whole) {
    state.other.insert(whole.begin(), whole.end());
    return body(state.other);
  });
}

Json Updater::State() const {
  Json state = {{"updates", updates_}, {"plateaus", plateaus_}};
  if (inherited_updates_ > 0) state["inherited_updates"] = inherited_updates_;
  return state;
}

void Updater::Restore(const Json& state) {
  updates_ = state.at("updates");
  inherited_updates_ = state.value("inherited_updates", int64_t{0});
  plateaus_ = state.at("plateaus");
}

void Updater::Inherit(const Json& state) { inherited_updates_ = updates_ = state.at("updates"); }

}  // namespace lockstep
