// The exact gradient sum and its norm. Nothing here waits for a GPU.
#pragma once

#include "kernels/path.h"
#include "kernels/simd.h"
#include "third_party/torch.h"

namespace lockstep::kernels {

using simd::kBlockSize;

// An integer sum counts in units of 2^-44.
inline constexpr double kIntegerScale = 0x1p44;

// Adds `gradient` to the int64 `sums`, which are flat and of its size, or stores it if `overwrite`.
// An element that is not finite, or so large that `contributions` of its size could wrap, counts
// as 0 and sets the int64 scalar `overflow` to 1.
void AddAsIntegers(const at::Tensor& gradient, int64_t contributions, bool overwrite,
                   const at::Tensor& sums, const at::Tensor& overflow, Path path = Path::kFastest);

// The fp64 sum of squares of each block of `sums`, which are flat, and int64 or fp32.
at::Tensor BlockSquares(const at::Tensor& sums, Path path = Path::kFastest);

}  // namespace lockstep::kernels
