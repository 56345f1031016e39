// From tensors to the vector kernels' arguments.
#pragma once

#include <absl/functional/function_ref.h>

#include "kernels/runtime/path.h"
#include "kernels/runtime/threads.h"
#include "kernels/simd/product.h"
#include "third_party/torch.h"

namespace lockstep::kernels {

// Null for an undefined tensor.
inline const float* In(const at::Tensor& x) {
  return x.defined() ? x.const_data_ptr<float>() : nullptr;
}
inline float* Out(const at::Tensor& x) { return x.defined() ? x.data_ptr<float>() : nullptr; }

// Of a contiguous tensor, whose last dimension gives the columns.
inline simd::OutMatrix AsMatrix(const at::Tensor& x) {
  return {Out(x), x.numel() / x.size(-1), x.size(-1), x.size(-1)};
}
inline simd::Matrix Rows(const at::Tensor& x) { return AsMatrix(x).Read(); }

// Returns the product that this thread's precision asks for. A backward pass must keep that of its
// forward pass.
inline simd::Multiplier MultiplierFor(const at::Tensor& x) {
  return ProductType(x) == at::kBFloat16 ? simd::MultiplyInBf16 : simd::Multiply;
}

// Cuts a product's result into a part for each thread, and calls body(row, column, part) with the
// place at which the part starts. That column is a multiple of `column_unit`.
void ShareProduct(simd::OutMatrix out, int64_t depth,
                  absl::FunctionRef<void(int64_t row, int64_t column, simd::OutMatrix part)> body,
                  int64_t column_unit = 16);

// out = addend + a b, on all threads.
void MultiplyMatrices(simd::Multiplier multiply, simd::Matrix a, simd::Matrix b,
                      simd::Addend addend, simd::OutMatrix out);

}  // namespace lockstep::kernels
