#include "kernels/softmax.h"

#include "kernels/runtime/cpu.h"
#include "kernels/runtime/differentiable.h"
#include "kernels/simd/simd.h"

namespace lockstep::kernels {
namespace {

// Returns a tensor like x, after calling body(the index of a row's first element, that row).
at::Tensor MapRows(const at::Tensor& x, absl::FunctionRef<void(int64_t, std::span<float>)> body) {
  at::Tensor out = at::empty(x.sizes(), at::kFloat);
  const simd::OutMatrix rows = AsMatrix(out);
  ForEachPartOfRows(rows.rows, rows.columns, [&](int64_t first, int64_t count) {
    for (int64_t row = first; row < first + count; ++row)
      body(row * rows.columns, std::span(rows.at(row, 0), rows.columns));
  });
  return out;
}

}  // namespace

at::Tensor LogSoftmax(const at::Tensor& x, Path path) {
  if (!UsesVectorCode(path, x)) return x.log_softmax(-1, at::kFloat);
  const auto forward = [&](Tensors& saved) {
    const at::Tensor scores = x.contiguous();
    return saved.emplace_back(MapRows(x, [&](int64_t first, std::span<float> row) {
      simd::LogSoftmax(In(scores) + first, std::ssize(row), row.data());
    }));
  };
  const auto backward = [](const at::Tensor& gradient, const Tensors& saved) {
    const at::Tensor given = gradient.contiguous();
    return Tensors{MapRows(given, [&](int64_t first, std::span<float> row) {
      simd::LogSoftmaxGradient(In(saved[0]) + first, In(given) + first, std::ssize(row),
                               row.data());
    })};
  };
  return Differentiable({x}, forward, backward);
}

at::Tensor ToProbabilities(at::Tensor x, Path path) {
  if (!UsesVectorCode(path, x)) return x.exp_();
  CHECK(x.is_contiguous() && !x.requires_grad());
  ForEachPartOfRows(x.numel(), 1, [values = Out(x)](int64_t first, int64_t count) {
    simd::Probabilities(values + first, count, values + first);
  });
  return x;
}

}  // namespace lockstep::kernels
