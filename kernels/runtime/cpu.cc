#include "kernels/runtime/cpu.h"

#include <ATen/TensorIterator.h>

#include "kernels/simd/simd.h"

namespace lockstep::kernels {
namespace {

at::Tensor AsTensor(simd::Matrix x) {
  return at::from_blob(const_cast<float*>(x.data), {x.rows, x.columns},
                       {x.row_stride, x.column_stride}, at::kFloat);
}

}  // namespace

void ForEachPart(int64_t size, int64_t part, absl::FunctionRef<void(int64_t, int64_t)> body) {
  const auto run = [&](int64_t first) { body(first, std::min(part, size - first)); };
  if (size <= part || at::get_num_threads() == 1) {
    for (int64_t first = 0; first < size; first += part) run(first);
    return;
  }
  // at::parallel_for would need this program to link the OpenMP library that LibTorch was built
  // with.
  const at::Tensor firsts = at::arange(0, size, part, at::kLong);
  at::TensorIteratorConfig().add_const_input(firsts).build().for_each(
      [&](char** data, const int64_t* strides, int64_t count) {
        for (int64_t i = 0; i < count; ++i)
          run(*reinterpret_cast<int64_t*>(data[0] + i * strides[0]));
      },
      /*grain_size=*/1);
}

void MultiplyMatrices(simd::Matrix a, simd::Matrix b, simd::Addend addend, simd::OutMatrix out) {
  if (a.columns > 0 && at::get_num_threads() == 1 && simd::OutrunsBlas(a, b))
    return simd::Multiply(a, b, addend, out);
  at::Tensor result = AsTensor(out.Read());
  if (addend.data != nullptr && addend.data != out.data)
    result.copy_(AsTensor({addend.data, out.rows, out.columns, addend.row_stride}));
  result.addmm_(AsTensor(a), AsTensor(b), /*beta=*/addend.data != nullptr ? 1 : 0);
}

}  // namespace lockstep::kernels
