// Mixed precision: matrix products in 16 bits, from weights that stay in fp32.
#pragma once

#include "third_party/torch.h"

namespace lockstep {

// While it lives, this thread's operations on `device` compute in `type` where LibTorch's autocast
// would; at::kFloat turns that off. Its cache of cast weights is off, because a cast that was made
// without gradients would be used again where they are needed.
class Autocast {
 public:
  Autocast(at::DeviceType device, at::ScalarType type);
  Autocast(const Autocast&) = delete;
  Autocast& operator=(const Autocast&) = delete;
  ~Autocast();

  // The type that is in force.
  static at::ScalarType TypeOn(at::DeviceType device);

 private:
  at::DeviceType device_;
  at::ScalarType outer_type_;
  bool outer_caches_;
};

// While it lives, each weight is cast once. For decoding: nothing may need gradients meanwhile.
class CastCache {
 public:
  CastCache();
  CastCache(const CastCache&) = delete;
  CastCache& operator=(const CastCache&) = delete;
  ~CastCache();

 private:
  bool outer_caches_;
};

}  // namespace lockstep
