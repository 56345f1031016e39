#include "kernels/runtime/cpu.h"

namespace lockstep::kernels {

// Each thread packs all of the factor that is not cut, so the longer side is cut.
void ShareProduct(simd::OutMatrix out, int64_t depth,
                  absl::FunctionRef<void(int64_t, int64_t, simd::OutMatrix)> body,
                  int64_t column_unit) {
  constexpr int64_t kLeastWork = 1 << 18;
  // With few rows, the time goes into reading the other factor.
  const int64_t work = std::max<int64_t>(out.rows, 8) * out.columns * depth;
  const int64_t parts = std::clamp<int64_t>(work / kLeastWork, 1, at::get_num_threads());
  if (parts == 1) return body(0, 0, out);
  if (out.rows >= out.columns) {
    return ForEachPart(out.rows, simd::RoundUp((out.rows + parts - 1) / parts, 6),
                       [&](int64_t row, int64_t rows) { body(row, 0, out.Rows(row, rows)); });
  }
  ForEachPart(
      out.columns, simd::RoundUp((out.columns + parts - 1) / parts, column_unit),
      [&](int64_t column, int64_t columns) { body(0, column, out.Columns(column, columns)); });
}

void MultiplyMatrices(simd::Multiplier multiply, simd::Matrix a, simd::Matrix b,
                      simd::Addend addend, simd::OutMatrix out) {
  if (a.columns == 0) {
    // An empty sum is that of one zero.
    const std::vector<float> zeros(std::max(out.rows, out.columns));
    return simd::Multiply({zeros.data(), out.rows, 1, 1},
                          {zeros.data(), 1, out.columns, out.columns}, addend, out);
  }
  ShareProduct(out, a.columns, [&](int64_t row, int64_t column, simd::OutMatrix part) {
    multiply(a.Rows(row, part.rows), b.Columns(column, part.columns), addend.From(row, column),
             part);
  });
}

}  // namespace lockstep::kernels
