// AdamW (Loshchilov and Hutter 2019) on the flat weights, as torch.optim.AdamW computes it.
#pragma once

#include <vector>

#include "trainer/flat_parameters.h"
#include "trainer/gradient_reducer.h"

namespace lockstep {

struct AdamWOptions {
  double beta1 = 0.9;
  double beta2 = 0.98;
  double epsilon = 1e-8;
  double weight_decay = 0.01;  // Of matrices and kernels; biases and norms have none.
};

class AdamW {
 public:
  AdamW(const FlatParameters& parameters, const AdamWOptions& options);

  // Updates the weights with `gradient` times `clipping`.
  void Update(const GradientSum& gradient, double clipping, double learning_rate);

  int64_t updates() const { return updates_; }

 private:
  // Neighbouring parameters with the same decay.
  struct Run {
    int64_t begin;
    int64_t end;
    double weight_decay;
  };

  AdamWOptions options_;
  std::vector<Run> runs_;
  at::Tensor weights_;
  at::Tensor mean_;
  at::Tensor variance_;
  int64_t updates_ = 0;
};

}  // namespace lockstep
