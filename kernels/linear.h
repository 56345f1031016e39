#pragma once

#include "kernels/path.h"
#include "third_party/torch.h"

namespace lockstep::kernels {

// As at::linear. `bias` may be undefined.
at::Tensor Linear(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias = {},
                  Path path = Path::kFastest);

}  // namespace lockstep::kernels
