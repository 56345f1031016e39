// The exact gradient sum and its norm. Nothing here waits for a GPU.
#pragma once

#include <span>

#include "kernels/runtime/path.h"
#include "kernels/simd/simd.h"
#include "third_party/torch.h"

namespace lockstep::kernels {

using simd::kBlockSize;

// An integer sum counts in units of 2^-44.
inline constexpr double kIntegerScale = 0x1p44;

struct Contribution {
  at::Tensor gradient;  // fp32
  at::Tensor sums;      // Flat, and of the gradient's size.
  bool overwrite;       // Or add.
};

// Adds each gradient / `loss_scale`, a power of two, to its int64 sums; on a GPU in few launches.
// An element that is not finite, or so large that `addends` of its size could wrap, counts as 0 and
// sets the int64 scalar `overflow` to 1.
void AddAsIntegers(std::span<const Contribution> contributions, double loss_scale, int64_t addends,
                   const at::Tensor& overflow, Path path = Path::kFastest);

// The same for fp32 sums, which cannot overflow. It changes the gradients.
void AddAsFloats(std::span<const Contribution> contributions, double loss_scale);

// The fp64 sum of squares of each block of `sums`, which are flat, and int64 or fp32.
at::Tensor BlockSquares(const at::Tensor& sums, Path path = Path::kFastest);

// Returns the sum of an fp64 vector, as a vector of one element. Its bits are the same on every
// device, and zeros at the end of `values` do not change them.
at::Tensor OrderedSum(at::Tensor values, Path path = Path::kFastest);

}  // namespace lockstep::kernels
