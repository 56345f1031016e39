#pragma once

#include "base/random.h"
#include "kernels/runtime/path.h"
#include "third_party/torch.h"

namespace lockstep::kernels {

// As at::linear. `bias` may be undefined. A weight that needs no gradient may have 16 bits, and
// then counts as its values in fp32.
at::Tensor Linear(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias = {},
                  Path path = Path::kFastest);

// What LoRA (Hu et al. 2021) adds to a layer's output: scale * up(down(Dropout(x))).
struct LowRank {
  at::Tensor down;  // [rank, input]
  at::Tensor up;    // [output, rank]
  double scale = 1;
  double dropout_rate = 0;
  RandomKey dropout_key{0};
};

at::Tensor AdaptedLinear(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias,
                         const LowRank& update, Path path = Path::kFastest);

// Returns x in the type that this thread's layers take. Give it to several to cast x only once.
inline at::Tensor ForProducts(const at::Tensor& x) {
  return UsesVectorProducts(Path::kFastest, x) ? x : x.to(ProductType(x));
}

}  // namespace lockstep::kernels
