#include "kernels/runtime/path.h"

#include <ATen/autocast_mode.h>

namespace lockstep::kernels {

at::ScalarType ProductType(const at::Tensor& tensor) {
  const at::DeviceType device = tensor.device().type();
  return at::autocast::is_autocast_enabled(device) && tensor.scalar_type() != at::kDouble
             ? at::autocast::get_autocast_dtype(device)
             : tensor.scalar_type();
}

}  // namespace lockstep::kernels
