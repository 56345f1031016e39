// Gives a kernel its place in LibTorch's autograd.
#pragma once

#include <absl/functional/function_ref.h>

#include <functional>
#include <vector>

#include "third_party/torch.h"

namespace lockstep::kernels {

using Tensors = std::vector<at::Tensor>;

// Returns forward(saved), which runs without autograd and lists in `saved` all the activations that
// `backward` reads, so that they can be freed or recomputed. `backward` returns a gradient for each
// input. Inputs and gradients may be undefined. Lazy inputs have their memory in both passes.
at::Tensor Differentiable(
    const Tensors& inputs, absl::FunctionRef<at::Tensor(Tensors& saved)> forward,
    std::function<Tensors(const at::Tensor& gradient, const Tensors& saved)> backward);

}  // namespace lockstep::kernels
