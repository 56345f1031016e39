// Helpers for the parts of an update that use ATen's operations.
#pragma once

#include <absl/functional/function_ref.h>

#include "third_party/torch.h"

namespace lockstep {

// Calls visit(first, size) for the pieces of a buffer. They bound the temporaries.
inline void ForEachPiece(int64_t size, absl::FunctionRef<void(int64_t, int64_t)> visit) {
  constexpr int64_t kPiece = 1 << 22;
  for (int64_t first = 0; first < size; first += kPiece)
    visit(first, std::min(kPiece, size - first));
}

// It works as x.lerp_(goal, share) does, whose rounding depends on an element's place.
inline at::Tensor MoveTowards(const at::Tensor& goal, double share, const at::Tensor& x) {
  return x.add_((goal - x).mul_(share));
}

}  // namespace lockstep
