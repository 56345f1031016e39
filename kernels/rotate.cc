#include "kernels/rotate.h"

#include "kernels/device/element_work.h"
#include "kernels/device/launch.h"
#include "kernels/runtime/cpu.h"
#include "kernels/runtime/differentiable.h"

namespace lockstep::kernels {
namespace {

// It gives the bits of the device code, which on the CPU is slow for neighbours.
void TurnNeighbours(const at::Tensor& x, const float* turns, bool backwards,
                    const at::Tensor& out) {
  const simd::OutMatrix rows = AsMatrix(out);
  const float sign = backwards ? -1 : 1;
  ForEachPartOfRows(rows.rows, rows.columns, [&](int64_t first, int64_t count) {
    for (int64_t row = first; row < first + count; ++row) {
      const float* from = In(x) + row * x.stride(0);
      const float* turn = turns + row * rows.columns;
      float* __restrict to = rows.at(row, 0);
      for (int64_t i = 0; i < rows.columns; i += 2) {
        to[i] = from[i] * turn[i] - from[i + 1] * (sign * turn[i + 1]);
        to[i + 1] = from[i] * (sign * turn[i + 1]) + from[i + 1] * turn[i];
      }
    }
  });
}

at::Tensor Turn(const at::Tensor& x, const at::Tensor& turns, int64_t gap, bool backwards,
                Path path) {
  const at::Tensor input = device::WithDenseRows(x);
  at::Tensor out = x.new_empty(x.sizes());
  const float* angles = at::view_as_real(turns).const_data_ptr<float>();
  if (gap == 1 && UsesVectorCode(path, x)) {
    TurnNeighbours(input, angles, backwards, out);
    return out;
  }
  device::Launch(device::Rotate{device::RowsOf(input), input.stride(0), angles,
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
