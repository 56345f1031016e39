// From scores to probabilities, in fp32.
#pragma once

#include "kernels/runtime/path.h"
#include "third_party/torch.h"

namespace lockstep::kernels {

// It works along the last dimension.
at::Tensor LogSoftmax(const at::Tensor& x, Path path = Path::kFastest);

// Turns contiguous log-probabilities, which need no gradient, into probabilities in place.
at::Tensor ToProbabilities(at::Tensor x, Path path = Path::kFastest);

inline at::Tensor Softmax(const at::Tensor& x) { return ToProbabilities(LogSoftmax(x.detach())); }

}  // namespace lockstep::kernels
