// The optimizers, each as torch.optim computes it.
#pragma once

#include <memory>

#include "base/setting.h"
#include "trainer/optim/rate_factors.h"

namespace lockstep {

enum class OptimizerKind {
  kAdamW,  // AdamW (Loshchilov and Hutter 2019) keeps two numbers for each weight.
  // Adafactor (Shazeer and Stern 2018) keeps one for each row and column, and its rate is relative.
  kAdafactor,
  kSgd,  // SGD with Nesterov momentum keeps one for each weight.
};

struct OptimizerOptions {
  OptimizerKind kind = OptimizerKind::kAdamW;
  double weight_decay = 0.01;
  double adam_beta1 = 0.9;
  double adam_beta2 = 0.98;
  double momentum = 0.9;
  RateFactors rate_factors = {};

  int NumbersForEachWeight() const {
    if (kind == OptimizerKind::kAdafactor) return 0;
    return kind == OptimizerKind::kAdamW ? 2 : 1;
  }

  SettingGroup Settings() {
    using enum OptimizerKind;
    return {
        "Optimization",
        {{"optimizer", OneOf(kind, {{"adamw", kAdamW}, {"adafactor", kAdafactor}, {"sgd", kSgd}}),
          "adamw, adafactor, or sgd with Nesterov momentum."},
         {"learning_rate_factors", ParsedBy(rate_factors, "", ParseRateFactors),
          "Multiplies the rate of some parameters or modules, such as new layers: lm_head:10, or "
          "several with commas between them."},
         {"weight_decay", InRange(weight_decay, 0, 1000),
          "For matrices and kernels; biases and norms have none."},
         {"adam_beta1", InRange(adam_beta1, 0, 0.999999), "AdamW's decay of the gradient's mean."},
         {"adam_beta2", InRange(adam_beta2, 0, 0.999999),
          "AdamW's decay of the gradient's mean square."},
         {"momentum", InRange(momentum, 0, 0.999999), "SGD's momentum."}}};
  }
};

class Optimizer {
 public:
  virtual ~Optimizer() = default;

  // Updates the weights in its shard. `update` counts from 1.
  virtual void Update(const GradientSum& gradient, double learning_rate, int64_t update) = 0;

  // Writing to these tensors restores the optimizer.
  struct State {
    // Their keys are kinds of state. Each has a number for every weight of the shard.
    NamedTensors packed;
    NamedTensors other;  // Their keys have the form KIND.PARAMETER.
  };
  virtual State state() const = 0;
};

// `parameters` must outlive it. Adafactor needs whole parameters and the whole shard.
std::unique_ptr<Optimizer> MakeOptimizer(const FlatParameters& parameters, const Shard& shard,
                                         const OptimizerOptions& options);

}  // namespace lockstep
