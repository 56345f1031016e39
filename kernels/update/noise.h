#pragma once

#include "base/random.h"
#include "kernels/runtime/path.h"
#include "third_party/torch.h"

namespace lockstep::kernels {

// Fills a contiguous fp32 vector with the key's normal numbers, from the one with the even index
// `first` on. They are the same on every device.
void FillWithNoise(const at::Tensor& out, double deviation, RandomKey key, int64_t first,
                   Path path = Path::kFastest);

}  // namespace lockstep::kernels
