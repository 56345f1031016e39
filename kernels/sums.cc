#include "kernels/sums.h"

#include "kernels/runtime/cpu.h"
#include "kernels/runtime/differentiable.h"
#include "kernels/simd/simd.h"

namespace lockstep::kernels {
namespace {

// `x` is contiguous.
at::Tensor VectorSum(const at::Tensor& x, int64_t dimension) {
  std::vector<int64_t> shape = x.sizes().vec();
  const int64_t size = std::exchange(shape[dimension], 1);
  const int64_t inner = c10::multiply_integers(x.sizes().slice(dimension + 1));
  at::Tensor out = at::empty(shape, at::kFloat);
  const float* terms = In(x);
  float* sums = Out(out);
  if (inner == 1) {
    ForEachPartOfRows(out.numel(), size, [=](int64_t first, int64_t count) {
      for (int64_t row = first; row < first + count; ++row)
        sums[row] = simd::Sum(terms + row * size, size);
    });
    return out;
  }
  for (int64_t first = 0; first < out.numel(); first += inner) {
    const simd::Matrix all{terms + first * size, size, inner, inner};
    ShareProduct({sums + first, 1, inner, inner}, size,
                 [=](int64_t, int64_t column, simd::OutMatrix part) {
                   simd::SumOfRows(all.Columns(column, part.columns), part.data);
                 });
  }
  return out;
}

}  // namespace

at::Tensor SumAlong(const at::Tensor& x, int64_t dimension, Path path) {
  if (!UsesVectorCode(path, x)) return x.sum(dimension, /*keepdim=*/true, at::kFloat);
  return Differentiable(
      {x},
      [&](Tensors&) { return VectorSum(x.contiguous(), c10::maybe_wrap_dim(dimension, x.dim())); },
      [shape = x.sizes().vec()](const at::Tensor& gradient, const Tensors&) {
        return Tensors{gradient.expand(shape)};
      });
}

at::Tensor Spread(const at::Tensor& x, at::IntArrayRef shape, Path path) {
  if (!UsesVectorCode(path, x)) return x.expand(shape);
  const auto backward = [own = x.sizes().vec()](at::Tensor gradient, const Tensors&) {
    const int64_t added = gradient.dim() - std::ssize(own);
    for (int64_t i = 0; i < gradient.dim(); ++i) {
      if (gradient.size(i) > 1 && (i < added || own[i - added] == 1))
        gradient = SumAlong(gradient, i);
    }
    return Tensors{gradient.reshape(own)};
  };
  return Differentiable({x}, [&](Tensors&) { return x.clone().expand(shape); }, backward);
}

}  // namespace lockstep::kernels
