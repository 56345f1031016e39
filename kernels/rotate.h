// Rotary positions (Su et al. 2021).
#pragma once

#include "kernels/runtime/path.h"
#include "third_party/torch.h"

namespace lockstep::kernels {

// Turns each pair of neighbouring columns of `x` [row, column] by its element of `turns`, which are
// complex numbers in fp32, as [row, column / 2], and get no gradient. The result has x's type.
at::Tensor Rotate(const at::Tensor& x, const at::Tensor& turns, Path path = Path::kFastest);

}  // namespace lockstep::kernels
