// Sums in fp32. On the CPU, their order does not depend on the processor or on the threads, as that
// of ATen's sums does.
#pragma once

#include "kernels/runtime/path.h"
#include "third_party/torch.h"

namespace lockstep::kernels {

// The result keeps the dimension, with a size of 1.
at::Tensor SumAlong(const at::Tensor& x, int64_t dimension, Path path = Path::kFastest);

inline at::Tensor MeanAlong(const at::Tensor& x, int64_t dimension) {
  return SumAlong(x, dimension) / x.size(dimension);
}

// Returns the sum of all elements, as a scalar.
inline at::Tensor Sum(const at::Tensor& x) {
  return UsesVectorCode(Path::kFastest, x) ? SumAlong(x.flatten(), 0).squeeze(0) : x.sum();
}

// As x.expand(shape). Use it in place of broadcasting where x needs a gradient, which is a sum.
at::Tensor Spread(const at::Tensor& x, at::IntArrayRef shape, Path path = Path::kFastest);

}  // namespace lockstep::kernels
