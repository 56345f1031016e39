// Activation checkpointing: a block forgets its activations, and works them out again when the
// backward pass asks for the first of them.
#pragma once

#include <functional>

#include "models/nn/layers.h"

namespace lockstep {

// Returns block(x, dropout). The graph is the same with `recompute` and without, and there is no
// nested backward pass, so the gradients have the same bits. `block` runs again after the caller
// has returned, so it captures tensors by value. Blocks do not nest.
at::Tensor RunBlock(bool recompute, const at::Tensor& x, Dropout& dropout,
                    std::function<at::Tensor(const at::Tensor&, Dropout&)> block);

}  // namespace lockstep
