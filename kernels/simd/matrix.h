// Views of fp32 matrices, for the vector kernels.
#pragma once

#include <algorithm>
#include <cstdint>

namespace lockstep::simd {

constexpr int64_t RoundUp(int64_t size, int64_t unit) { return (size + unit - 1) / unit * unit; }

// Returns the least multiple of `unit` that cuts `size` into as few parts as `limit` does.
constexpr int64_t EvenPart(int64_t size, int64_t limit, int64_t unit) {
  const int64_t parts = RoundUp(size, limit) / limit;
  return RoundUp(RoundUp(size, parts) / parts, unit);
}

template <typename Element>
struct MatrixView {
  Element* at(int64_t row, int64_t column) const {
    return data + row * row_stride + column * column_stride;
  }
  // Both stop at the matrix's end.
  MatrixView Rows(int64_t first, int64_t count) const {
    return {at(first, 0), std::min(count, rows - first), columns, row_stride, column_stride};
  }
  MatrixView Columns(int64_t first, int64_t count) const {
    return {at(0, first), rows, std::min(count, columns - first), row_stride, column_stride};
  }
  MatrixView Transposed() const { return {data, columns, rows, column_stride, row_stride}; }
  MatrixView<const float> Read() const { return {data, rows, columns, row_stride, column_stride}; }

  Element* data;
  int64_t rows;
  int64_t columns;
  int64_t row_stride;
  int64_t column_stride = 1;
};

using Matrix = MatrixView<const float>;  // One of its strides is 1.
using OutMatrix = MatrixView<float>;     // Its column stride is 1.

// What a product is added to: nothing, a bias for every row, or a matrix.
struct Addend {
  static Addend Of(OutMatrix matrix) { return {matrix.data, matrix.row_stride}; }
  Addend From(int64_t row, int64_t column) const {
    return {data == nullptr ? nullptr : data + row * row_stride + column, row_stride};
  }

  const float* data = nullptr;
  int64_t row_stride = 0;
};

}  // namespace lockstep::simd
