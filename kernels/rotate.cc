#include "kernels/rotate.h"

#include "kernels/device/element_work.h"
#include "kernels/device/launch.h"
#include "kernels/runtime/differentiable.h"

namespace lockstep::kernels {
namespace {

at::Tensor Turn(const at::Tensor& x, const at::Tensor& turns, int64_t gap, bool backwards,
                Path path) {
  const at::Tensor input = device::WithDenseRows(x);
  at::Tensor out = x.new_empty(x.sizes());
  device::Launch(device::Rotate{device::RowsOf(input), input.stride(0),
                                at::view_as_real(turns).const_data_ptr<float>(),
                                device::FloatsOf(out), x.size(0), x.size(1), gap, backwards},
                 device::RowGroups(x.size(0)), x.device(), path);
  return out;
}

}  // namespace

at::Tensor Rotate(const at::Tensor& x, const at::Tensor& turns, int64_t gap, Path path) {
  CHECK(turns.is_contiguous() && turns.size(0) == x.size(0) && 2 * turns.size(1) == x.size(1));
  if (path == Path::kAten) {
    const at::Tensor pairs = x.to(at::kFloat).unflatten(1, {-1, 2, gap}).mT().flatten(1, 2);
    const at::Tensor turned = at::view_as_real(at::view_as_complex(pairs.contiguous()) * turns);
    return turned.unflatten(1, {-1, gap}).mT().flatten(1).to(x.scalar_type());
  }
  return Differentiable(
      {x}, [&](Tensors&) { return Turn(x, turns, gap, /*backwards=*/false, path); },
      [=](const at::Tensor& gradient, const Tensors&) {
        return Tensors{Turn(gradient, turns, gap, /*backwards=*/true, path)};
      });
}

}  // namespace lockstep::kernels
