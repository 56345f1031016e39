// Copies to a GPU for which the host does not wait. A plain `to` waits for all that is queued.
#pragma once

#include <span>

#include "third_party/torch.h"

namespace lockstep::kernels {

// `tensor` is on the CPU. It is copied to pinned memory first, unless it lies there.
inline at::Tensor ToDevice(const at::Tensor& tensor, at::Device device) {
  if (device.is_cpu()) return tensor;
  return tensor.pin_memory().to(device, tensor.scalar_type(), /*non_blocking=*/true);
}

inline at::Tensor Indices(std::span<const int64_t> values, at::Device device) {
  return ToDevice(at::tensor(at::IntArrayRef(values.data(), values.size()), at::kLong), device);
}

}  // namespace lockstep::kernels
