// The tests of device code run on the CPU's threads, and on a real or a simulated GPU.
#pragma once

#include <gmock/gmock.h>

#include "kernels/device/accelerator.h"
#include "kernels/runtime/path.h"

namespace lockstep::kernels {

inline constexpr Path kDevice = Path::kDeviceCode;

class DeviceCode : public testing::TestWithParam<at::DeviceType> {
 protected:
  void SetUp() override {
    if (GetParam() == at::kCUDA) {
      ASSERT_TRUE(torch::cuda::is_available()) << "no GPU was found";
      MakeGpusDeterministic();
    }
    at::manual_seed(1);
  }

  static at::Tensor There(const at::Tensor& tensor) { return tensor.clone().to(GetParam()); }
};

}  // namespace lockstep::kernels
