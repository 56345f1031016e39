// Mixed precision: matrix products in 16 bits, from weights that stay in fp32.
#pragma once

#include "third_party/torch.h"

namespace lockstep {

// While it lives, this thread's operations on `device` compute in `type` where LibTorch's autocast
// would; at::kFloat turns that off. Its cache of cast weights is off, because a cast that was made
// without gradients would be used again where they are needed. PrecisionScope has a
// cache without that fault.
class Autocast {
 public:
  Autocast(at::DeviceType device, at::ScalarType type);
  Autocast(const Autocast&) = delete;
  Autocast& operator=(const Autocast&) = delete;
  ~Autocast();

  // Returns the type that is in force on this thread.
  static at::ScalarType TypeOn(at::DeviceType device);

 private:
  at::DeviceType device_;
  at::ScalarType outer_type_;
  bool outer_caches_;
};

}  // namespace lockstep
