#include "kernels/rotate.h"

#include "kernels/device/element_work.h"
#include "kernels/device/launch.h"
#include "kernels/runtime/differentiable.h"

namespace lockstep::kernels {
namespace {

at::Tensor Turn(const at::Tensor& x, const at::Tensor& turns, bool backwards, Path path) {
  const at::Tensor input = device::WithDenseRows(x);
  at::Tensor out = x.new_empty(x.sizes());
  device::Launch(device::Rotate{device::RowsOf(input), input.stride(0),
                                at::view_as_real(turns).const_data_ptr<float>(),
                                device::FloatsOf(out), x.size(0), x.size(1), backwards},
                 device::RowGroups(x.size(0)), x.device(), path);
  return out;
}

}  // namespace

at::Tensor Rotate(const at::Tensor& x, const at::Tensor& turns, Path path) {
  CHECK(turns.is_contiguous() && turns.size(0) == x.size(0) && 2 * turns.size(1) == x.size(1));
  if (!UsesDeviceCode(path, x)) {
    const at::Tensor pairs = at::view_as_complex(x.to(at::kFloat).unflatten(-1, {-1, 2}));
    return at::view_as_real(pairs * turns).flatten(-2).to(x.scalar_type());
  }
  return Differentiable(
      {x}, [&](Tensors&) { return Turn(x, turns, /*backwards=*/false, path); },
      [=](const at::Tensor& gradient, const Tensors&) {
        return Tensors{Turn(gradient, turns, /*backwards=*/true, path)};
      });
}

}  // namespace lockstep::kernels
