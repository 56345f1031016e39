// Products in bf16 round their factors a block at a time, so that the copies stay in the cache.
#include <algorithm>

#include <hwy/cache_control.h>

#include "kernels/simd/processor.h"
#include "kernels/simd/product.h"
#include "kernels/simd/scratch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/bf16.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lockstep::simd::HWY_NAMESPACE {

using Words = hn::RebindToUnsigned<Floats>;
constexpr Words kWords;

// These round to bf16, half to even, and put two numbers into each element. Paired takes them from
// the same place of two vectors, and PairedNeighbours from neighbouring places of one long vector.
struct EmulatedRounding {
  // The upper half of each result is x in bf16.
  static HWY_INLINE hn::Vec<Words> Rounded(Vector x) {
    // Some NaNs would round to a number.
    const auto quiet = hn::IfThenElse(hn::RebindMask(kWords, hn::IsNaN(x)),
                                      hn::Set(kWords, 0x7fc00000), hn::BitCast(kWords, x));
    return quiet + hn::Set(kWords, 0x7fff) + (hn::ShiftRight<16>(quiet) & hn::Set(kWords, 1));
  }
  static HWY_INLINE Vector Paired(Vector first, Vector second) {
    return hn::BitCast(kFloats, hn::ShiftRight<16>(Rounded(first)) |
                                    (Rounded(second) & hn::Set(kWords, 0xffff0000)));
  }
  static HWY_INLINE Vector PairedNeighbours(Vector low, Vector high) {
    return Paired(hn::ConcatEven(kFloats, high, low), hn::ConcatOdd(kFloats, high, low));
  }
};

#if HWY_TARGET == HWY_AVX3
struct NativeRounding {
  static HWY_INLINE Vector PairedNeighbours(Vector low, Vector high) {
    asm("vcvtne2ps2bf16 %0, %1, %0" : "+v"(low.raw) : "v"(high.raw));
    return low;
  }
  static HWY_INLINE Vector Paired(Vector first, Vector second) {
    return PairedNeighbours(hn::InterleaveWholeLower(kFloats, first, second),
                            hn::InterleaveWholeUpper(kFloats, first, second));
  }
};
#endif

// Returns x with its neighbouring columns as pairs. An odd last column is paired with zeros.
template <typename Rounding>
Matrix PairColumnsBy(Matrix x, Room room) {
  const int64_t columns = (x.columns + 1) / 2;
  if (x.column_stride == 1) {
    float* pairs = Scratch(room, x.rows * columns);
    for (int64_t row = 0; row < x.rows; ++row) {
      const float* from = x.at(row, 0);
      const float* ahead = x.at(std::min(row + 2, x.rows - 1), 0);
      int64_t i = 0;
      const auto store = [&](Vector low, Vector high, size_t count) HWY_ATTR {
        hwy::Prefetch(ahead + i);
        hwy::Prefetch(ahead + i + kLanes);
        Store(Rounding::PairedNeighbours(low, high), kFloats, pairs + row * columns + i / 2, count);
      };
      for (; i + 2 * kLanes <= x.columns; i += 2 * kLanes)
        store(hn::LoadU(kFloats, from + i), hn::LoadU(kFloats, from + i + kLanes), kLanes);
      if (i == x.columns) continue;
      const int64_t left = x.columns - i;
      store(hn::LoadN(kFloats, from + i, left),
            left > kLanes ? hn::LoadN(kFloats, from + i + kLanes, left - kLanes) : All(0),
            (left + 1) / 2);
    }
    return {pairs, x.rows, columns, columns};
  }
  // The columns are an odd number of cache lines apart, so that they do not evict each other.
  const int64_t stride = RoundUp(x.rows, 32) + 16;
  float* pairs = Scratch(room, columns * stride);
  for (int64_t column = 0; column < x.columns; column += 2) {
    const float* first = x.at(0, column);
    const float* second = column + 1 < x.columns ? x.at(0, column + 1) : nullptr;
    const float* ahead = x.at(0, std::max<int64_t>(std::min(column + 4, x.columns - 2), 0));
    ForEachVector(kFloats, x.rows, [=](int64_t i, size_t count) HWY_ATTR {
      hwy::Prefetch(ahead + i);
      hwy::Prefetch(ahead + x.column_stride + i);
      hn::StoreU(Rounding::Paired(Load(kFloats, first + i, count),
                                  second != nullptr ? Load(kFloats, second + i, count) : All(0)),
                 kFloats, pairs + column / 2 * stride + i);
    });
  }
  return {pairs, x.rows, columns, 1, stride};
}

Matrix PairColumns(Matrix x, Room room) {
#if HWY_TARGET == HWY_AVX3
  if (UsableDotInstructions().bf16) return PairColumnsBy<NativeRounding>(x, room);
#endif
  return PairColumnsBy<EmulatedRounding>(x, room);
}

void MultiplyRoundedKernel(Matrix a, Matrix b, bool has_pairs, Addend addend, OutMatrix out) {
  constexpr int64_t kHeight = 1152;
  constexpr int64_t kDepth = 1024;
  const int64_t width = has_pairs ? b.columns : 512;
  for (int64_t row = 0; row < a.rows; row += kHeight) {
    for (int64_t inner = 0; inner < a.columns; inner += kDepth) {
      const Matrix left =
          PairColumns(a.Rows(row, kHeight).Columns(inner, kDepth), Room::kLeftPairs);
      const Addend before = inner == 0 ? addend : Addend::Of(out);
      for (int64_t column = 0; column < b.columns; column += width) {
        const Matrix part = b.Columns(column, width);
        const Matrix right =
            has_pairs ? part.Rows(inner / 2, kDepth / 2)
                      : PairColumns(part.Rows(inner, kDepth).Transposed(), Room::kRightPairs)
                            .Transposed();
        MultiplyPairs(left, right, before.From(row, column),
                      out.Rows(row, kHeight).Columns(column, width));
      }
    }
  }
}

void WidenKernel(const uint16_t* x, int64_t size, float* out) {
  ForEachVector(kFloats, size, [=](int64_t i, size_t count) HWY_ATTR {
    const auto wide = hn::PromoteTo(kWords, Load(hn::Rebind<uint16_t, Floats>(), x + i, count));
    Store(hn::BitCast(kFloats, hn::ShiftLeft<16>(wide)), kFloats, out + i, count);
  });
}

}  // namespace lockstep::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep::simd {

HWY_EXPORT(MultiplyRoundedKernel);

void MultiplyInBf16(Matrix a, Matrix b, Addend addend, OutMatrix out) {
  HWY_DYNAMIC_DISPATCH(MultiplyRoundedKernel)(a, b, /*has_pairs=*/false, addend, out);
}

void MultiplyByPairs(Matrix a, Matrix b_pairs, Addend addend, OutMatrix out) {
  HWY_DYNAMIC_DISPATCH(MultiplyRoundedKernel)(a, b_pairs, /*has_pairs=*/true, addend, out);
}

void Widen(const uint16_t* x, int64_t size, float* out) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(WidenKernel)(x, size, out);
}

}  // namespace lockstep::simd
#endif
