#pragma once

#include "kernels/runtime/path.h"
#include "third_party/torch.h"

namespace lockstep::kernels {

// As at::linear. `bias` may be undefined.
at::Tensor Linear(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias = {},
                  Path path = Path::kFastest);

// Returns x in the type of this thread's products. Give it to several layers to cast x only once.
inline at::Tensor ForProducts(const at::Tensor& x) { return x.to(ProductType(x)); }

}  // namespace lockstep::kernels
