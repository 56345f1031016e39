#pragma once

#include "kernels/path.h"
#include "third_party/torch.h"

namespace lockstep::kernels {

// Convolves each channel of x [clip, frame, channel] over time with its own row of `weight`
// [channel, 1, odd size], with zeros beyond both ends. The result has the shape of x.
at::Tensor DepthwiseConvolution(const at::Tensor& x, const at::Tensor& weight,
                                const at::Tensor& bias, Path path = Path::kFastest);

}  // namespace lockstep::kernels
