// Runs a piece of device code (work.h) where its tensors lie.
#pragma once

#include <absl/functional/function_ref.h>

#include <barrier>

#include "kernels/device/work.h"
#include "kernels/path.h"

namespace lockstep::device {

// The PTX of entry_points.cc.
extern const char* const kPtx;

struct CpuLane {
  int index() const { return lane; }
  int count() const { return lanes; }
  void Sync() const {
    if (barrier != nullptr) barrier->arrive_and_wait();
  }

  int lane = 0;
  int lanes = 1;
  std::barrier<>* barrier = nullptr;
};

// With Path::kDeviceCode each of a few lanes has a thread, as on a GPU. Otherwise there is one.
void RunOnCpu(kernels::Path path, absl::FunctionRef<void(const CpuLane&)> body);

// Queues it on the device's current stream. The build picks gpu.cc or gpu_absent.cc.
void LaunchOnGpu(const char* name, const void* work, int64_t groups, at::Device device);

template <typename Work>
void Launch(const Work& work, int64_t groups, at::Device device, kernels::Path path) {
  static_assert(std::is_trivially_copyable_v<Work> && sizeof work <= 4096);
  if (groups == 0) return;
  if (device.is_cuda()) return LaunchOnGpu(Work::kName, &work, groups, device);
  RunOnCpu(path, [&](const CpuLane& lane) {
    for (int64_t group = 0; group < groups; ++group) work(group, lane);
  });
}

// Of a contiguous tensor, or null for an undefined one.
Floats FloatsOf(const at::Tensor& tensor);

}  // namespace lockstep::device
