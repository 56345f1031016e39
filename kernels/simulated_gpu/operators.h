// LibTorch's operators on the simulated GPU.
#pragma once

#include <torch/library.h>

namespace lockstep::simulated_gpu {

// Adds the operators that have a kernel on CUDA alone, or a different one there.
void AddCudaOnlyOperators(torch::Library& library);

// Adds every remaining operator, as the CPU's kernel on the same memory.
void AddCpuOperators(torch::Library& library);

}  // namespace lockstep::simulated_gpu
