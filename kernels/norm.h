// Norms over the last dimension, as at::layer_norm and at::rms_norm.
#pragma once

#include "kernels/runtime/path.h"
#include "third_party/torch.h"

namespace lockstep::kernels {

at::Tensor LayerNorm(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias,
                     double epsilon, Path path = Path::kFastest);
at::Tensor RmsNorm(const at::Tensor& x, const at::Tensor& weight, double epsilon,
                   Path path = Path::kFastest);

}  // namespace lockstep::kernels
