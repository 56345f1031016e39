// A convolution of all packed clips at once, as a matrix product of each output's patch. GPUs take
// it in place of cuDNN's, which plans anew for each length and by the free memory.
#pragma once

#include "kernels/runtime/packing.h"
#include "kernels/runtime/path.h"
#include "third_party/torch.h"

namespace lockstep::kernels {

struct ConvolutionOptions {
  int64_t stride = 1;   // Along frames and bins.
  int64_t padding = 0;  // Frames of zeros before each clip. Frames past its end are zeros too.
};

// With a weight [output, input, frame tap], x and the result are [frame, channel]. With a weight
// [output, input, frame tap, bin tap], they are [frame, bin, channel]. If x has several times as
// many channels as the weight has inputs, it is convolved in so many groups. `outputs` says how
// many frames each clip gives, and `bias` may be undefined.
at::Tensor Convolution(const at::Tensor& x, const Packing& inputs, const Packing& outputs,
                       const at::Tensor& weight, const at::Tensor& bias,
                       const ConvolutionOptions& options, Path path = Path::kFastest);

}  // namespace lockstep::kernels
