// The Conformer's front: two convolutions of 3 by 3 with stride 2 and no padding, each with a ReLU.
#pragma once

#include "kernels/runtime/packing.h"
#include "kernels/runtime/path.h"
#include "third_party/torch.h"

namespace lockstep::kernels {

struct SubsamplingWeights {
  at::Tensor first;  // [channel, 1, 3, 3]
  at::Tensor first_bias;
  at::Tensor second;  // [channel, channel, 3, 3]
  at::Tensor second_bias;
};

// From features [clip, frame, bin], which get no gradient, to [frame, bin * channel], packed as
// `out_frames` says. A clip with n of those is read up to its frame 4 n + 3.
at::Tensor Subsample(const at::Tensor& features, const Packing& out_frames,
                     const SubsamplingWeights& weights, Path path = Path::kFastest);

}  // namespace lockstep::kernels
