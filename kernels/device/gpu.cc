// The driver compiles the PTX for whichever GPU there is, so the build needs no CUDA compiler and
// suits any LibTorch. It is loaded at run time, as machines without a GPU lack it.
#include "kernels/device/launch.h"

#include <absl/base/no_destructor.h>
#include <c10/cuda/CUDAStream.h>
#include <cuda.h>
#include <dlfcn.h>

#include <map>
#include <mutex>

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

}  // namespace

void LaunchOnGpu(const char* name, const void* work, int64_t groups, at::Device device) {
  const c10::DeviceGuard current(device);
  CUfunction kernel = FindFunction(name, device.index());
  void* argument = const_cast<void*>(work);
  LOCKSTEP_DRIVER(cuLaunchKernel, kernel, groups, 1, 1, kLanes, 1, 1, /*sharedMemBytes=*/0,
                  c10::cuda::getCurrentCUDAStream(device.index()), &argument, nullptr);
}

}  // namespace lockstep::device
