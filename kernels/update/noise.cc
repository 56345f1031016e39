#include "kernels/update/noise.h"

#include "kernels/device/launch.h"
#include "kernels/device/noise_work.h"

namespace lockstep::kernels {

void FillWithNoise(const at::Tensor& out, double deviation, RandomKey key, int64_t first,
                   Path path) {
  CHECK(out.is_contiguous() && first % 2 == 0);
  device::Launch(
      device::NormalNoise{out.data_ptr<float>(), out.numel(), first, key.bits(), deviation},
      device::ElementGroups(device::CeilDivide(out.numel(), 2)), out.device(), path);
}

}  // namespace lockstep::kernels
