#include "trainer/optimizer.h"

#include <cmath>

#include "kernels/adamw.h"

namespace lockstep {
namespace {

using Entry = FlatParameters::Entry;

double DecayOf(const Entry& entry, const OptimizerOptions& options) {
  return entry.parameter.dim() > 1 ? options.weight_decay : 0;
}

class AdamW final : public Optimizer {
 public:
  AdamW(const FlatParameters& parameters, const OptimizerOptions& options)
      : parameters_(parameters),
        beta1_(options.adam_beta1),
        beta2_(options.adam_beta2),
        mean_(at::zeros_like(parameters.weights)),
        variance_(at::zeros_like(parameters.weights)) {
    for (const Entry& entry : parameters.entries) {
      const double decay = DecayOf(entry, options);
      if (runs_.empty() || runs_.back().weight_decay != decay)
        runs_.push_back({entry.begin, entry.end, decay});
      runs_.back().end = entry.end;
    }
  }

  void Update(const GradientSum& gradient, double learning_rate, int64_t update) override {
    kernels::AdamWFactors factors{
        .gradient_scale = gradient.unit,
        .beta1 = static_cast<float>(beta1_),
        .beta2 = static_cast<float>(beta2_),
        .one_minus_beta1 = static_cast<float>(1 - beta1_),
        .one_minus_beta2 = static_cast<float>(1 - beta2_),
        .epsilon = 1e-8,
        .step_size = static_cast<float>(learning_rate / (1 - std::pow(beta1_, update))),
        .inverse_root_correction = static_cast<float>(1 / std::sqrt(1 - std::pow(beta2_, update)))};
    for (const Run& run : runs_) {
      factors.decay = static_cast<float>(1 - learning_rate * run.weight_decay);
      const auto part = [&](const at::Tensor& flat) { return flat.slice(0, run.begin, run.end); };
      kernels::AdamWUpdate(part(gradient.values), factors, part(parameters_.weights), part(mean_),
                           part(variance_));
    }
  }

  NamedTensors State() const override {
    NamedTensors state;
    parameters_.AddViews("mean", mean_, state);
    parameters_.AddViews("variance", variance_, state);
    return state;
  }

 private:
  // Neighbouring parameters with the same decay.
  struct Run {
    int64_t begin;
    int64_t end;
    double weight_decay;
  };

  const FlatParameters& parameters_;
  const double beta1_;
  const double beta2_;
  std::vector<Run> runs_;
  at::Tensor mean_;
  at::Tensor variance_;
};

class Adafactor final : public Optimizer {
 public:
  Adafactor(const FlatParameters& parameters, const OptimizerOptions& options)
      : parameters_(parameters), options_(options) {
    for (const Entry& entry : parameters.entries) {
      const at::Tensor zeros = at::zeros_like(entry.In(parameters.weights));
      if (zeros.dim() < 2) {
        state_["variance." + entry.name] = zeros;
        continue;
      }
      state_["row_variance." + entry.name] = zeros.sum(-1, /*keepdim=*/true);
      state_["column_variance." + entry.name] = zeros.sum(-2, /*keepdim=*/true);
    }
  }

  void Update(const GradientSum& gradient, double learning_rate, int64_t update) override {
    constexpr double kMinWeightSize = 1e-3;
    const double relative_step = std::min(learning_rate, 1 / std::sqrt(update));
    for (const Entry& entry : parameters_.entries) {
      const at::Tensor weights = entry.In(parameters_.weights);
      const at::Tensor values = gradient.Of(entry);
      const at::Tensor direction = Variance(entry.name, values.square(), std::pow(update, -0.8))
                                       .clamp_min(kEpsilon * kEpsilon)
                                       .rsqrt_()
                                       .mul_(values);
      const at::Tensor step = RootMeanSquare(weights).clamp_min_(kMinWeightSize) /
                              RootMeanSquare(direction).clamp_min_(1);
      weights.mul_(1 - learning_rate * DecayOf(entry, options_))
          .addcmul_(direction, step, -relative_step);
    }
  }

  NamedTensors State() const override { return state_; }

 private:
  static constexpr double kEpsilon = std::numeric_limits<float>::epsilon();

  static at::Tensor RootMeanSquare(const at::Tensor& x) { return x.norm() / std::sqrt(x.numel()); }

  // Moves the running estimate towards `squares` by `share`, and returns it.
  at::Tensor Variance(const std::string& name, const at::Tensor& squares, double share) {
    if (squares.dim() < 2) return state_.at("variance." + name).lerp_(squares, share);
    const at::Tensor rows = state_.at("row_variance." + name).lerp_(squares.mean(-1, true), share);
    const at::Tensor columns =
        state_.at("column_variance." + name).lerp_(squares.mean(-2, true), share);
    return rows * columns / rows.mean(-2, true).clamp_min_(kEpsilon);
  }

  const FlatParameters& parameters_;
  const OptimizerOptions options_;
  NamedTensors state_;
};

class Sgd final : public Optimizer {
 public:
  Sgd(const FlatParameters& parameters, const OptimizerOptions& options)
      : parameters_(parameters), options_(options), momentum_(at::zeros_like(parameters.weights)) {}

  void Update(const GradientSum& gradient, double learning_rate, int64_t) override {
    for (const Entry& entry : parameters_.entries) {
      const at::Tensor weights = entry.In(parameters_.weights);
      const at::Tensor values = gradient.Of(entry).add_(weights, DecayOf(entry, options_));
      const at::Tensor momentum = entry.In(momentum_).mul_(options_.momentum).add_(values);
      weights.sub_(values.add_(momentum, options_.momentum), learning_rate);
    }
  }

  NamedTensors State() const override {
    NamedTensors state;
    parameters_.AddViews("momentum", momentum_, state);
    return state;
  }

 private:
  const FlatParameters& parameters_;
  const OptimizerOptions options_;
  at::Tensor momentum_;
};

}  // namespace

std::unique_ptr<Optimizer> MakeOptimizer(const FlatParameters& parameters,
                                         const OptimizerOptions& options) {
  switch (options.kind) {
    case OptimizerKind::kAdafactor:
      return std::make_unique<Adafactor>(parameters, options);
    case OptimizerKind::kSgd:
      return std::make_unique<Sgd>(parameters, options);
    case OptimizerKind::kAdamW:
      break;
  }
  return std::make_unique<AdamW>(parameters, options);
}

}  // namespace lockstep
