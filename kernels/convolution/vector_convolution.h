#pragma once

#include "kernels/convolution/convolution.h"

namespace lockstep::kernels {

// Convolution's form for [frame, channel] on the CPU. `matrix` is the weight as a contiguous
// [output, tap * input].
at::Tensor VectorConvolution(const at::Tensor& x, const Packing& inputs, const Packing& outputs,
                             const at::Tensor& matrix, int64_t taps, const at::Tensor& bias,
                             const ConvolutionOptions& options);

}  // namespace lockstep::kernels
