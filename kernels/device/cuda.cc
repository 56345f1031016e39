// The real Accelerator. The driver compiles our PTX for whichever GPU there is, so the build needs
// no CUDA compiler and suits any LibTorch. The driver is loaded at run time, as machines without a
// GPU lack it.
#include "kernels/device/accelerator.h"

#include <ATen/cuda/CUDAContextLight.h>
#include <absl/base/no_destructor.h>
#include <c10/cuda/CUDAStream.h>
#include <cuda.h>
#include <dlfcn.h>
#include <torch/csrc/cuda/nccl.h>
#include <torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>

#include <map>
#include <mutex>

#include "kernels/device/ptx.h"
#include "kernels/device/work.h"

namespace lockstep::device {
namespace {

void* DriverFunction(const char* name) {
  static void* const driver = dlopen("libcuda.so.1", RTLD_NOW);
  void* function = driver != nullptr ? dlsym(driver, name) : nullptr;
  TORCH_CHECK(function != nullptr, "CUDA's driver, libcuda.so.1, is missing or lacks ", name);
  return function;
}

// Only for functions whose symbols have no version suffix.
#define LOCKSTEP_DRIVER(name, ...)                                                           \
  do {                                                                                       \
    static const auto function = reinterpret_cast<decltype(&(name))>(DriverFunction(#name)); \
    const CUresult result = function(__VA_ARGS__);                                           \
    TORCH_CHECK(result == CUDA_SUCCESS, #name " failed with CUDA's error ", int{result});    \
  } while (false)

struct Gpu {
  CUcontext context = nullptr;  // The primary one, which is LibTorch's.
  CUmodule module = nullptr;
  std::map<std::string_view, CUfunction> functions;
};

// Also makes the device's context this thread's, which LibTorch does only when it needs it.
CUfunction FindFunction(const char* name, c10::DeviceIndex index) {
  static std::mutex mutex;
  static absl::NoDestructor<std::map<c10::DeviceIndex, Gpu>> gpus;
  const std::scoped_lock lock(mutex);
  Gpu& gpu = (*gpus)[index];
  if (gpu.context == nullptr) {
    CUdevice device = 0;
    LOCKSTEP_DRIVER(cuDeviceGet, &device, index);
    LOCKSTEP_DRIVER(cuDevicePrimaryCtxRetain, &gpu.context, device);
  }
  LOCKSTEP_DRIVER(cuCtxSetCurrent, gpu.context);
  if (gpu.module == nullptr) LOCKSTEP_DRIVER(cuModuleLoadData, &gpu.module, kPtx);
  CUfunction& found = gpu.functions[name];
  if (found == nullptr)
    LOCKSTEP_DRIVER(cuModuleGetFunction, &found, gpu.module, absl::StrCat("Run", name).c_str());
  return found;
}

class Cuda final : public Accelerator {
 public:
  std::string Describe(at::Device device) const override {
    return absl::StrCat(at::cuda::getDeviceProperties(device.index())->name, ", CUDA ",
                        at::detail::getCUDAHooks().versionCUDART());
  }

  int64_t MemoryBytes(at::Device device) const override {
    return at::cuda::getDeviceProperties(device.index())->totalGlobalMem;
  }

  void Launch(const KernelCall& call, at::Device device) const override {
    const c10::DeviceGuard current(device);
    CUfunction kernel = FindFunction(call.name, device.index());
    void* argument = const_cast<void*>(call.work);
    LOCKSTEP_DRIVER(cuLaunchKernel, kernel, call.groups, 1, 1, kLanes, 1, 1, /*sharedMemBytes=*/0,
                    c10::cuda::getCurrentCUDAStream(device.index()), &argument, nullptr);
  }

  absl::StatusOr<c10::intrusive_ptr<c10d::Backend>> MakeNccl(
      const c10::intrusive_ptr<c10d::Store>& store, int rank, int ranks,
      std::chrono::milliseconds timeout) const override {
    // The layout of c10d's classes follows nccl.h. LibTorch packs its version as 16-bit fields.
    const uint64_t version = torch::cuda::nccl::version();
    const std::string theirs = absl::StrCat(version >> 32, ".", (version >> 16) & 0xffff);
    if (const std::string ours = absl::StrCat(NCCL_MAJOR, ".", NCCL_MINOR); ours != theirs) {
      return absl::InvalidArgumentError(
          absl::StrCat("LibTorch was built with NCCL ", theirs, " and Lockstep with the nccl.h of ",
                       ours, "; build again with that of ", theirs, " in LOCKSTEP_CUDA_INCLUDE"));
    }
    // Or an error leaves a key in torchrun's store that ends every restart too.
    setenv("TORCH_NCCL_DUMP_ON_TIMEOUT", "0", /*replace=*/0);
    // Its own stream, on which buckets go ahead of the backward pass's kernels.
    const auto options = c10d::ProcessGroupNCCL::Options::create(/*is_high_priority_stream=*/true);
    options->timeout = timeout;
    return c10::make_intrusive<c10d::ProcessGroupNCCL>(store, rank, ranks, options);
  }
};

const bool registered = RegisterAccelerator(std::make_unique<Cuda>());

}  // namespace
}  // namespace lockstep::device
