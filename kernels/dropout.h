// Dropout whose mask is a pure function of a key and each element's index. The backward pass
// computes the mask again, so none is stored. All paths give the same mask.
#pragma once

#include "base/random.h"
#include "kernels/runtime/path.h"
#include "kernels/simd/simd.h"
#include "third_party/torch.h"

namespace lockstep::kernels {

// `rate` is in [0, 1), and `x` has fewer than 2^32 elements.
at::Tensor Dropout(const at::Tensor& x, double rate, RandomKey key, Path path = Path::kFastest);

// residual + weight * Dropout(x), in one pass.
at::Tensor AddDropout(const at::Tensor& residual, double weight, const at::Tensor& x, double rate,
                      RandomKey key, Path path = Path::kFastest);

// It does the same without dropout. Both tensors have the same shape.
at::Tensor AddScaled(const at::Tensor& residual, double weight, const at::Tensor& x,
                     Path path = Path::kFastest);

// For kernels with dropout inside: the mask of weight * Dropout(so many elements).
simd::DropoutMask MakeMask(int64_t elements, double rate, RandomKey key, double weight = 1);

}  // namespace lockstep::kernels
