#include "trainer/optim/updater.h"

#include <cmath>

#include "base/status.h"

namespace lockstep {
namespace {

// The pieces bound the temporaries.
void ForEachPiece(const at::Tensor& one, const at::Tensor& other,
                  absl::FunctionRef<void(const at::Tensor&, const at::Tensor&)> visit) {
  constexpr int64_t kPiece = 1 << 22;
  for (int64_t start = 0; start < one.numel(); start += kPiece)
    visit(one.slice(0, start, start + kPiece), other.slice(0, start, start + kPiece));
}

}  // namespace

Updater::Updater(ParameterStore& store, const UpdateOptions& options)
    : store_(store),
      parameters_(store.parameters()),
      options_(options),
      optimizer_(MakeOptimizer(parameters_, store.shard(), options.optimizer)),
      average_(options.ema_decay > 0 ? parameters_.weights.clone() : at::Tensor()) {}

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
  // Whether lerp_ fuses its multiplication and addition depends on an element's place.
  ForEachPiece(parameters_.weights, average_,
               [&](const at::Tensor& weights, const at::Tensor& average) {
                 average.add_((weights - average).mul_(1 - decay));
               });
  return absl::OkStatus();
}

GradientSum Updater::WithNoise(const GradientSum& gradient, RandomKey key) const {
  const double deviation = std::sqrt(options_.gradient_noise / std::pow(updates_, 0.55));
  const at::Tensor noisy = at::zeros_like(parameters_.weights);
  at::Generator generator = at::globalContext().defaultGenerator(noisy.device()).clone();
  for (const FlatParameters::Entry& entry : parameters_.entries) {
    generator.set_current_seed(key.With(entry.name).bits());
    // A generator cannot start in the middle of a tensor, so each rank draws all of its noise.
    const at::Tensor noise = noisy.new_empty({entry.parameter.numel()})
                                 .normal_(0, deviation, generator)
                                 .slice(0, entry.first, entry.first + entry.end - entry.begin);
    const auto own = [&](const at::Tensor& flat) {
      return flat.narrow(0, entry.begin, noise.numel());
    };
    own(noisy).copy_(noise).add_(gradient.Of(own(gradient.values)));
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
  ForEachPiece(parameters_.weights, average_,
               [](const at::Tensor& weights, const at::Tensor& average) {
                 const at::Tensor held = weights.clone();
                 weights.copy_(average);
                 average.copy_(held);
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
  return store_.WithWhole(state.packed, [&](const NamedTensors& whole) {
    state.other.insert(whole.begin(), whole.end());
    return body(state.other);
  });
}

void Updater::Restore(const Json& state) {
  updates_ = state.at("updates");
  plateaus_ = state.at("plateaus");
}

}  // namespace lockstep
