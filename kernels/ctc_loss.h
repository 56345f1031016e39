// The CTC loss. LibTorch's own has no deterministic gradient on a GPU, and makes the host wait. On
// the CPU, its bits depend on the C library.
#pragma once

#include <span>
#include <vector>

#include "kernels/runtime/path.h"

namespace lockstep::kernels {

// Returns each clip's loss. `log_probabilities` are fp32 [clip, frame, symbol], from a log_softmax,
// and each target fits its frames.
at::Tensor CtcLosses(const at::Tensor& log_probabilities, std::span<const int64_t> frames,
                     std::span<const std::vector<int>> targets, int blank,
                     Path path = Path::kFastest);

}  // namespace lockstep::kernels
