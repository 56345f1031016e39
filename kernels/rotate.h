// Rotary positions (Su et al. 2021).
#pragma once

#include "kernels/runtime/path.h"
#include "third_party/torch.h"

namespace lockstep::kernels {

// Turns each pair of columns of `x` [row, column] by its element of `turns`, which are complex
// numbers in fp32, as [row, column / 2], and get no gradient. A pair's columns are `gap` apart: 1
// pairs neighbours, and half a head's width pairs the head's halves. The result has x's type.
at::Tensor Rotate(const at::Tensor& x, const at::Tensor& turns, int64_t gap = 1,
                  Path path = Path::kFastest);

}  // namespace lockstep::kernels
