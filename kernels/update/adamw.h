// The AdamW update, straight from the gradient sums: no fp32 gradient is stored.
#pragma once

#include "kernels/runtime/path.h"
#include "kernels/simd/simd.h"
#include "third_party/torch.h"

namespace lockstep::kernels {

using simd::AdamWFactors;

// `decays` has a bool for each block, and the other four are flat and have those blocks. `sums` are
// int64 or fp32, the rest fp32.
void AdamWUpdate(const at::Tensor& sums, const AdamWFactors& factors, const at::Tensor& decays,
                 const at::Tensor& weights, const at::Tensor& mean, const at::Tensor& variance,
                 Path path = Path::kFastest);

}  // namespace lockstep::kernels
