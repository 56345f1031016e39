// From tensors to the vector kernels' arguments, and onto a rank's threads.
#pragma once

#include <absl/functional/function_ref.h>

#include "kernels/simd/matrix.h"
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

// Calls body(first, count) for each part of [0, size), on any thread. All but the last have `part`
// elements, however many threads there are.
void ForEachPart(int64_t size, int64_t part,
                 absl::FunctionRef<void(int64_t first, int64_t count)> body);

// out = addend + a b, by our product or by LibTorch's, whichever suits the processor and threads.
void MultiplyMatrices(simd::Matrix a, simd::Matrix b, simd::Addend addend, simd::OutMatrix out);

}  // namespace lockstep::kernels
