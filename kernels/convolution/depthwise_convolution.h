#pragma once

#include "kernels/runtime/packing.h"
#include "kernels/runtime/path.h"
#include "third_party/torch.h"

namespace lockstep::kernels {

// Convolves each channel of x [frame, channel] over time with its own row of `weight`
// [channel, 1, odd size], with zeros beyond both ends of each clip. The result has the shape of x.
at::Tensor DepthwiseConvolution(const at::Tensor& x, const Packing& clips, const at::Tensor& weight,
                                const at::Tensor& bias, Path path = Path::kFastest);

}  // namespace lockstep::kernels
