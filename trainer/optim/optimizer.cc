#include "trainer/optim/optimizer.h"

#include <cmath>

#include "base/portable_math.h"
#include "kernels/sums.h"
#include "kernels/update/adamw.h"
#include "trainer/optim/pieces.h"

namespace lockstep {
namespace {

using Entry = FlatParameters::Entry;

using kernels::kBlockSize;

bool Decays(const Entry& entry) { return entry.parameter.dim() > 1; }

// A bool for each block.
at::Tensor DecayingBlocks(const FlatParameters& parameters) {
  const at::Tensor decays = at::zeros({parameters.weights.numel() / kBlockSize}, at::kBool);
  for (const Entry& entry : parameters.entries)
    decays.slice(0, entry.begin / kBlockSize, entry.end / kBlockSize).fill_(Decays(entry));
  return decays.to(parameters.weights.device());
}

class AdamW final : public Optimizer {
 public:
  AdamW(const FlatParameters& parameters, const Shard& shard, const OptimizerOptions& options)
      : weights_(parameters.weights),
        spans_(RatedSpans(parameters, shard, options.rate_factors)),
        beta1_(options.adam_beta1),
        beta2_(options.adam_beta2),
        weight_decay_(options.weight_decay),
        decays_(DecayingBlocks(parameters)),
        mean_(weights_.new_zeros({shard.size()})),
        variance_(at::zeros_like(mean_)) {}

  void Update(const GradientSum& gradient, double learning_rate, int64_t update) override {
    for (const auto& [span, factor] : spans_) {
      kernels::AdamWUpdate(span.In(gradient.values),
                           Factors(gradient, learning_rate * factor, update),
                           span.InBlocks(decays_), span.In(weights_), span.InPacked(mean_),
                           span.InPacked(variance_));
    }
  }

  State state() const override { return {.packed = {{"mean", mean_}, {"variance", variance_}}}; }

 private:
  kernels::AdamWFactors Factors(const GradientSum& gradient, double learning_rate,
                                int64_t update) const {
    return {.gradient_scale = gradient.unit,
            .beta1 = static_cast<float>(beta1_),
            .beta2 = static_cast<float>(beta2_),
            .one_minus_beta1 = static_cast<float>(1 - beta1_),
            .one_minus_beta2 = static_cast<float>(1 - beta2_),
            .epsilon = 1e-8,
            .decay = static_cast<float>(1 - learning_rate * weight_decay_),
            .step_size = static_cast<float>(learning_rate / (1 - portable::Pow(beta1_, update))),
            .inverse_root_correction =
                static_cast<float>(1 / std::sqrt(1 - portable::Pow(beta2_, update)))};
  }

  const at::Tensor weights_;
  const std::vector<RatedSpan> spans_;
  const double beta1_;
  const double beta2_;
  const double weight_decay_;
  const at::Tensor decays_;
  const at::Tensor mean_;
  const at::Tensor variance_;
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
    for (const Entry& entry : parameters_.entries) {
      const double rate = learning_rate * FactorOf(options_.rate_factors, entry.name);
      const double relative_step = std::min(rate, 1 / std::sqrt(update));
      const at::Tensor weights = entry.In(parameters_.weights);
      const at::Tensor values = gradient.Of(entry.In(gradient.values));
      const at::Tensor direction =
          Variance(entry.name, values.square(), portable::Pow(update, -0.8))
              .clamp_min(kEpsilon * kEpsilon)
              .rsqrt_()
              .mul_(values);
      const at::Tensor step = RootMeanSquare(weights).clamp_min_(kMinWeightSize) /
                              RootMeanSquare(direction).clamp_min_(1);
      weights.mul_(1 - rate * (Decays(entry) ? options_.weight_decay : 0))
          .sub_(direction.mul_(step * relative_step));
    }
  }

  State state() const override { return {.other = state_}; }

 private:
  static constexpr double kEpsilon = std::numeric_limits<float>::epsilon();

  // ATen's sqrt is MKL's, whose last bit depends on the processor.
  static at::Tensor RootMeanSquare(const at::Tensor& x) {
    return (kernels::Sum(x.square()) / x.numel()).rsqrt_().reciprocal_();
  }

  // Moves the running estimate towards `squares` by `share`, and returns it.
  at::Tensor Variance(const std::string& name, const at::Tensor& squares, double share) {
    const auto moved = [&](const std::string& kind, const at::Tensor& goal) {
      return MoveTowards(goal, share, state_.at(kind + "variance." + name));
    };
    if (squares.dim() < 2) return moved("", squares);
    const at::Tensor rows = moved("row_", kernels::MeanAlong(squares, -1));
    const at::Tensor columns = moved("column_", kernels::MeanAlong(squares, -2));
    return rows * columns / kernels::MeanAlong(rows, -2).clamp_min_(kEpsilon);
  }

  const FlatParameters& parameters_;
  const OptimizerOptions options_;
  NamedTensors state_;
};

class Sgd final : public Optimizer {
 public:
  Sgd(const FlatParameters& parameters, const Shard& shard, const OptimizerOptions& options)
      : weights_(parameters.weights),
        spans_(RatedSpans(parameters, shard, options.rate_factors)),
        share_kept_(options.momentum),
        decays_(DecayingBlocks(parameters).to(at::kFloat).mul_(options.weight_decay).unsqueeze(1)),
        momentum_(weights_.new_zeros({shard.size()})) {}

  void Update(const GradientSum& gradient, double learning_rate, int64_t) override {
    for (const auto& [span, factor] : spans_) {
      ForEachPiece(span.size, [&](int64_t first, int64_t size) {
        UpdatePiece({span.begin + first, size, span.packed_begin + first}, gradient,
                    learning_rate * factor);
      });
    }
  }

  State state() const override { return {.packed = {{"momentum", momentum_}}}; }

 private:
  // No operation both multiplies and adds: whether ATen fuses those depends on an element's place.
  void UpdatePiece(const Shard::Span& piece, const GradientSum& gradient,
                   double learning_rate) const {
    const at::Tensor weights = piece.In(weights_);
    const at::Tensor values = gradient.Of(piece.In(gradient.values));
    values.add_((weights.view({-1, kBlockSize}) * piece.InBlocks(decays_)).flatten());
    const at::Tensor momentum = piece.InPacked(momentum_).mul_(share_kept_).add_(values);
    weights.sub_(values.add_(momentum * share_kept_).mul_(learning_rate));
  }

  const at::Tensor weights_;
  const std::vector<RatedSpan> spans_;
  const double share_kept_;
  const at::Tensor decays_;
  const at::Tensor momentum_;
};

}  // namespace

std::unique_ptr<Optimizer> MakeOptimizer(const FlatParameters& parameters, const Shard& shard,
                                         const OptimizerOptions& options) {
  switch (options.kind) {
    case OptimizerKind::kAdafactor:
      CHECK(shard.is_whole());
      return std::make_unique<Adafactor>(parameters, options);
    case OptimizerKind::kSgd:
      return std::make_unique<Sgd>(parameters, shard, options);
    case OptimizerKind::kAdamW:
      break;
  }
  return std::make_unique<AdamW>(parameters, shard, options);
}

}  // namespace lockstep
