#include "kernels/device/launch.h"

namespace lockstep::device {

void LaunchOnGpu(const char*, const void*, int64_t, at::Device) {
  LOG(FATAL) << "a tensor is on a GPU, and this is the CPU build";
}

}  // namespace lockstep::device
