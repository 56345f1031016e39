// Each kernel has two paths: vector code for fp32 on the CPU, and plain ATen operations for
// every other device and type.
#pragma once

#include "third_party/torch.h"

namespace lockstep::kernels {

enum class Path {
  kFastest,
  kAten,  // Lets a test run a GPU's path on the CPU.
};

inline bool UsesVectorCode(Path path, const at::Tensor& tensor) {
  return path == Path::kFastest && tensor.is_cpu() &&
         (tensor.scalar_type() == at::kFloat || tensor.scalar_type() == at::kLong);
}

}  // namespace lockstep::kernels
