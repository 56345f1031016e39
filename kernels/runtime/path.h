// A kernel has up to three forms: vector code for fp32 on the CPU, device code for GPUs, and plain
// ATen operations for the rest and as the reference.
#pragma once

#include "third_party/torch.h"

namespace lockstep::kernels {

enum class Path {
  kFastest,
  kAten,
  kDeviceCode,  // Lets a test run a GPU's code on the CPU.
};

inline bool UsesVectorCode(Path path, const at::Tensor& tensor) {
  return path == Path::kFastest && tensor.is_cpu() && tensor.scalar_type() == at::kFloat;
}

// Returns the type in which this thread would multiply the tensor: autocast's, or else its own.
at::ScalarType ProductType(const at::Tensor& tensor);

// In bf16, the vector code rounds the factors of its products, and all tensors stay in fp32. In
// fp16, products are LibTorch's.
inline bool UsesVectorProducts(Path path, const at::Tensor& tensor) {
  return UsesVectorCode(path, tensor) && ProductType(tensor) != at::kHalf;
}

inline bool UsesDeviceCode(Path path, const at::Tensor& tensor) {
  return path == Path::kDeviceCode || (path != Path::kAten && tensor.is_cuda());
}

}  // namespace lockstep::kernels
