#include "kernels/device/accelerator.h"

#include <cstdlib>

namespace lockstep {
namespace {

const Accelerator* registered = nullptr;

// LibTorch and cuBLAS read some of these before main, so they cannot be overruled.
constexpr const char* kSteeringVariables[] = {
    "CUBLASLT_WORKSPACE_SIZE",    "CUBLAS_EMULATE_SINGLE_PRECISION",
    "DISABLE_ADDMM_CUDA_LT",      "NVIDIA_TF32_OVERRIDE",
    "PYTORCH_TUNABLEOP_ENABLED",  "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE",
    "TORCH_BLAS_PREFER_CUBLASLT", "TORCH_CUBLASLT_UNIFIED_WORKSPACE"};

}  // namespace

bool RegisterAccelerator(std::unique_ptr<const Accelerator> accelerator) {
  CHECK(registered == nullptr) << "a program has one accelerator";
  registered = accelerator.release();
  return true;
}

const Accelerator& TheAccelerator() {
  CHECK(registered != nullptr) << "this is the CPU build; build with --config=cuda";
  return *registered;
}

void MakeGpusDeterministic() {
  // cuBLAS picks its algorithms by the size of its workspace, so a user's own value is replaced.
  setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8", /*replace=*/1);
  at::Context& context = at::globalContext();
  // Near full memory, LibTorch silently takes another of cuDNN's plans. Free memory depends on the
  // number of ranks, and so would the bits.
  context.setUserEnabledCuDNN(false);
  context.setSDPUseCuDNN(false);
  context.setDeterministicAlgorithms(true, /*warn_only=*/false);
  context.setDeterministicFillUninitializedMemory(false);
}

std::string DescribeDevice(at::Device device) {
  if (!device.is_cuda()) return "CPU";
  std::string description = TheAccelerator().Describe(device);
  for (const char* name : kSteeringVariables) {
    if (const char* value = std::getenv(name))
      absl::StrAppend(&description, ", ", name, "=", value);
  }
  return description;
}

}  // namespace lockstep
