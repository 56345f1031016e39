// Sums of many numbers. Short runs are added in fp32, and their sums in fp64.
#include <algorithm>
#include <vector>

#include "kernels/simd/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/sums.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lockstep::simd::HWY_NAMESPACE {

template <typename AddVector>
HWY_INLINE float SumInRuns(int64_t size, const AddVector& add_vector) {
  constexpr int64_t kRun = 1024;
  double total = 0;
  for (int64_t first = 0; first < size; first += kRun) {
    Accumulator run;
    ForEachVector(kFloats, std::min(kRun, size - first),
                  [&](int64_t i, size_t count) HWY_ATTR { add_vector(run, first + i, count); });
    total += run.Total();
  }
  return static_cast<float>(total);
}

float SumKernel(const float* x, int64_t size) {
  return SumInRuns(size, [=](Accumulator& run, int64_t i, size_t count)
                             HWY_ATTR { run.Add(Load(kFloats, x + i, count)); });
}

float DotKernel(const float* x, const float* y, int64_t size) {
  return SumInRuns(size, [=](Accumulator& run, int64_t i, size_t count) HWY_ATTR {
    run.AddProduct(Load(kFloats, x + i, count), Load(kFloats, y + i, count));
  });
}

void SumOfRowsKernel(Matrix x, float* out) {
  constexpr int64_t kRun = 8;
  std::vector<double> totals(x.columns);
  for (int64_t first = 0; first < x.rows; first += kRun) {
    const Matrix run = x.Rows(first, kRun);
    ForEachVector(kFloats, x.columns, [=](int64_t i, size_t count) HWY_ATTR {
      Vector sum = All(0);
      for (int64_t row = 0; row < run.rows; ++row)
        sum = sum + Load(kFloats, run.data + row * run.row_stride + i, count);
      Store(sum, kFloats, out + i, count);
    });
    for (int64_t i = 0; i < x.columns; ++i) totals[i] += out[i];
  }
  std::ranges::copy(totals, out);
}

}  // namespace lockstep::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep::simd {

float Sum(const float* x, int64_t size) {
  HWY_EXPORT_T(Table, SumKernel);
  return HWY_DYNAMIC_DISPATCH_T(Table)(x, size);
}

float Dot(const float* x, const float* y, int64_t size) {
  HWY_EXPORT_T(Table, DotKernel);
  return HWY_DYNAMIC_DISPATCH_T(Table)(x, y, size);
}

void SumOfRows(Matrix x, float* out) { HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(SumOfRowsKernel)(x, out); }

}  // namespace lockstep::simd
#endif
