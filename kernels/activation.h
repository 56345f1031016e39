// Activations, with the gate and the dropout that may follow in the same pass.
#pragma once

#include "base/random.h"
#include "kernels/runtime/path.h"
#include "kernels/simd/simd.h"
#include "third_party/torch.h"

namespace lockstep::kernels {

using simd::Activation;

// Returns Dropout(activation(x) * gate). The gate has x's shape, or is undefined.
at::Tensor ActivateAndDrop(Activation activation, const at::Tensor& x, const at::Tensor& gate,
                           double rate, RandomKey key, Path path = Path::kFastest);

inline at::Tensor Gelu(const at::Tensor& x) {
  return ActivateAndDrop(Activation::kGelu, x, {}, 0, RandomKey(0));
}

// As at::glu on a matrix: the left half times the sigmoid of the right half.
at::Tensor Glu(const at::Tensor& x, Path path = Path::kFastest);

}  // namespace lockstep::kernels
