#pragma once

#include "kernels/update/gradient_sum.h"
#include "trainer/store/store_options.h"

namespace lockstep {

// The step's gradient is values * unit, laid out like the flat weights. It is valid in the shard.
struct GradientSum {
  at::Tensor values;  // They are int64 or fp32.
  double unit = values.is_floating_point() ? 1 : 1 / kernels::kIntegerScale;

  // Returns the gradient for a view of the values, as a new fp32 tensor.
  at::Tensor Of(const at::Tensor& view) const {
    return view.to(at::kDouble).mul_(unit).to(at::kFloat);
  }
};

// How the gradients of one step are added to its sums.
struct Summation {
  // An int64 vector with a flag for each of the step's micro-batches. A flag is set to 1, on some
  // rank, if an exact sum cannot hold that micro-batch's gradient.
  at::Tensor overflows;
  int max_micro_batches = 1;  // No step of the run has more, on all ranks together.
  // Each pass runs on loss * loss_scale, and each gradient is unscaled before it is added.
  double loss_scale = 1;

  void Backward(const at::Tensor& loss) const {
    (loss_scale == 1 ? loss : loss * loss_scale).backward();
  }

  void Add(std::span<const kernels::Contribution> gradients, int64_t micro_batch) const {
    if (gradients.empty()) return;
    if (gradients[0].sums.is_floating_point()) return kernels::AddAsFloats(gradients, loss_scale);
    kernels::AddAsIntegers(gradients, loss_scale, max_micro_batches, overflows[micro_batch]);
  }
};

}  // namespace lockstep
