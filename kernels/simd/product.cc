// The matrix product, after Goto and van de Geijn (2008). A strip of six rows of `a` stays in the
// first cache while it meets each panel of a block of `b`, which stays in the second.
//
// The depth alone decides how a sum is cut into runs. A run's terms are added in order, and each
// run's sum is then added to the result.
#include <algorithm>
#include <array>
#include <cstring>

#include <hwy/cache_control.h>

#include "kernels/simd/processor.h"
#include "kernels/simd/product.h"
#include "kernels/simd/scratch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/product.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lockstep::simd::HWY_NAMESPACE {

constexpr int64_t kStripRows = 6;
// AVX-512 has twice as many registers for the sums, and its cores a larger second cache.
constexpr bool kIsWide = kLanes == 16;
constexpr int64_t kPanelVectors = kIsWide ? 4 : 2;
constexpr int64_t kPanelColumns = kPanelVectors * kLanes;
constexpr int64_t kMaxDepth = 512;
constexpr int64_t kBlockFloats = (kIsWide ? 128 : 64) << 10;
constexpr int64_t kMaxPackedRows = 96 * kStripRows;
constexpr int64_t kLineFloats = 16;

// Few rows times a transposed matrix, as in a decoder's step.
HWY_INLINE bool IsThin(Matrix a, Matrix b) {
  return b.row_stride == 1 && a.rows <= std::min<int64_t>(48, a.columns / 8);
}

struct Tile {
  Matrix a;  // A strip.
  const float* panel;
  int64_t panel_stride;
  Addend addend;
  OutMatrix out;
  // Rows of the next strip, which are fetched meanwhile.
  const float* ahead;
  int64_t rows_ahead;
};

// These say what an element holds, and how it is multiplied. Each of an element's kSteps steps adds
// the product of one of its parts.
struct Singles {
  static constexpr int kSteps = 1;
  static HWY_INLINE Vector Part(Vector x, int) { return x; }
  static HWY_INLINE Vector Add(Vector a, Vector b, Vector sum) { return hn::MulAdd(a, b, sum); }
};

struct Pairs : Singles {
  static HWY_INLINE Vector Add([[maybe_unused]] Vector a, [[maybe_unused]] Vector b, Vector sum) {
#if HWY_TARGET == HWY_AVX3
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
#endif
    return sum;
  }
};

// It does what that instruction does: the upper halves come first.
struct EmulatedPairs : Singles {
  static constexpr int kSteps = 2;
  static HWY_INLINE Vector Part(Vector x, int step) {
    const hn::RebindToUnsigned<Floats> words;
    const auto bits = hn::BitCast(words, x);
    return hn::BitCast(kFloats,
                       step == 0 ? bits & hn::Set(words, 0xffff0000) : hn::ShiftLeft<16>(bits));
  }
};

template <typename Elements, int kRows, int kVectors>
HWY_NOINLINE void MultiplyTile(const Tile& tile) {
  Vector sums[kRows][kVectors];
  const OutMatrix out = tile.out;
#pragma unroll
  for (int row = 0; row < kRows; ++row) {
#pragma unroll
    for (int i = 0; i < kVectors; ++i) {
      sums[row][i] = All(0);
      if (kIsWide) hwy::Prefetch(out.data + row * out.row_stride + i * kLanes);
    }
    hwy::Prefetch(out.at(row, out.columns - 1));
  }
  const float* a = tile.a.data;
  const float* b = tile.panel;
  const int64_t row_stride = tile.a.row_stride;
  const int64_t a_step = tile.a.column_stride;
  const int64_t b_step = tile.panel_stride;
  const auto step = [&]() HWY_ATTR {
#pragma unroll
    for (int part = 0; part < Elements::kSteps; ++part) {
      // There are too few registers to keep what the first step has loaded.
      if (part > 0) asm("" : "+r"(a), "+r"(b));
      Vector columns[kVectors];
#pragma unroll
      for (int i = 0; i < kVectors; ++i) {
        columns[i] = Elements::Part(hn::LoadU(kFloats, b + i * kLanes), part);
        if (kIsWide) hwy::Prefetch(b + 8 * kPanelColumns + i * kLanes);
      }
#pragma unroll
      for (int row = 0; row < kRows; ++row) {
        const Vector value = Elements::Part(All(a[row * row_stride]), part);
#pragma unroll
        for (int i = 0; i < kVectors; ++i)
          sums[row][i] = Elements::Add(value, columns[i], sums[row][i]);
      }
    }
    a += a_step;
    b += b_step;
  };
  int64_t done = 0;
  for (; done + kLineFloats <= tile.a.columns; done += kLineFloats) {
#pragma nounroll
    for (int64_t row = 0; row < tile.rows_ahead; ++row)
      hwy::Prefetch(tile.ahead + row * row_stride + done);
#pragma unroll 4
    for (int i = 0; i < kLineFloats; ++i) [[clang::always_inline]]
      step();
  }
#pragma nounroll
  for (; done < tile.a.columns; ++done) [[clang::always_inline]]
    step();

  const Addend addend = tile.addend;
#pragma unroll
  for (int row = 0; row < kRows; ++row) {
#pragma unroll
    for (int i = 0; i < kVectors; ++i) {
      const size_t count = i + 1 < kVectors ? kLanes : out.columns - i * kLanes;
      Vector sum = sums[row][i];
      if (addend.data != nullptr)
        sum = hn::Add(sum, Load(kFloats, addend.From(row, i * kLanes).data, count));
      Store(sum, kFloats, out.data + row * out.row_stride + i * kLanes, count);
    }
  }
}

// There is a function for each size of a tile, by its vectors and then by its rows.
using Tiles = std::array<void (*)(const Tile&), kPanelVectors * kStripRows>;

template <typename Elements>
constexpr Tiles kTiles = []<int... kSizes>(std::integer_sequence<int, kSizes...>) {
  return Tiles{MultiplyTile<Elements, kSizes % kStripRows + 1, kSizes / kStripRows + 1>...};
}(std::make_integer_sequence<int, kPanelVectors * kStripRows>());

// Writes four columns of four rows, as four rows of a panel.
HWY_INLINE void TransposeFour(const float* from, int64_t stride, float* to) {
  const hn::FixedTag<float, 4> four;
  const auto load = [=](int i) HWY_ATTR { return hn::LoadU(four, from + i * stride); };
  const auto low_even = hn::InterleaveLower(four, load(0), load(2));
  const auto low_odd = hn::InterleaveLower(four, load(1), load(3));
  const auto high_even = hn::InterleaveUpper(four, load(0), load(2));
  const auto high_odd = hn::InterleaveUpper(four, load(1), load(3));
  hn::StoreU(hn::InterleaveLower(four, low_even, low_odd), four, to);
  hn::StoreU(hn::InterleaveUpper(four, low_even, low_odd), four, to + kPanelColumns);
  hn::StoreU(hn::InterleaveLower(four, high_even, high_odd), four, to + 2 * kPanelColumns);
  hn::StoreU(hn::InterleaveUpper(four, high_even, high_odd), four, to + 3 * kPanelColumns);
}

// Lays b out as [panel, row, column], with zeros after its last column.
void PackPanels(Matrix b, float* panels) {
  const auto place = [=](int64_t row, int64_t column) {
    return panels + column / kPanelColumns * kPanelColumns * b.rows + row * kPanelColumns +
           column % kPanelColumns;
  };
  if (b.column_stride == 1) {
    for (int64_t row = 0; row < b.rows; ++row) {
      ForEachVector(kFloats, b.columns, [=](int64_t column, size_t count) HWY_ATTR {
        hwy::Prefetch(b.at(std::min(row + 4, b.rows - 1), column));
        hn::StoreU(Load(kFloats, b.at(row, column), count), kFloats, place(row, column));
      });
    }
    return;
  }
  for (int64_t column = 0; column < RoundUp(b.columns, kLanes); column += 4) {
    int64_t row = 0;
    if (column + 4 <= b.columns) {
      const float* ahead = b.at(0, std::min(column + 8, b.columns - 4));
      for (; row + 4 <= b.rows; row += 4) {
        hwy::Prefetch(ahead + row / 4 % 4 * b.column_stride + row);
        TransposeFour(b.at(row, column), b.column_stride, place(row, column));
      }
    }
    for (; row < b.rows; ++row) {
      for (int64_t i = column; i < column + 4; ++i)
        *place(row, i) = i < b.columns ? *b.at(row, i) : 0;
    }
  }
}

// Lays a, whose columns are dense, out as [strip, column, row].
void PackStrips(Matrix a, float* strips) {
  constexpr int64_t kRowsAtOnce = 8 * kStripRows;
  const int64_t whole_rows = a.rows / kStripRows * kStripRows;
  for (int64_t first = 0; first < whole_rows; first += kRowsAtOnce) {
    const int64_t end = std::min(first + kRowsAtOnce, whole_rows);
    for (int64_t column = 0; column < a.columns; ++column) {
      for (int64_t row = first; row < end; row += kStripRows) {
        hwy::Prefetch(a.at(row, std::min(column + 8, a.columns - 1)));
        std::memcpy(strips + row * a.columns + column * kStripRows, a.at(row, column),
                    kStripRows * sizeof(float));
      }
    }
  }
  if (whole_rows == a.rows) return;
  for (int64_t column = 0; column < a.columns; ++column)
    std::copy_n(a.at(whole_rows, column), a.rows - whole_rows,
                strips + whole_rows * a.columns + column * kStripRows);
}

// `strips` is null, or `a` as PackStrips lays it out.
void MultiplyBlock(const Tiles& tiles, Matrix a, const float* strips, Matrix b, Addend addend,
                   OutMatrix out) {
  // A single strip reads each element once, so packing would gain nothing.
  const bool packs = a.rows > kStripRows || b.column_stride != 1 || b.columns % kLanes != 0;
  float* panels = Scratch(Room::kPanels, b.rows * RoundUp(b.columns, kPanelColumns));
  if (packs) PackPanels(b, panels);
  const int64_t share_ahead = RoundUp(kStripRows * kPanelColumns, b.columns) / b.columns;
  for (int64_t row = 0; row < a.rows; row += kStripRows) {
    const int64_t rows = std::min(kStripRows, a.rows - row);
    Tile tile{.a = strips != nullptr
                       ? Matrix{strips + row * a.columns, rows, a.columns, 1, kStripRows}
                       : a.Rows(row, rows),
              .panel_stride = packs ? kPanelColumns : b.row_stride};
    int64_t next = row + rows;
    const int64_t end_ahead =
        tile.a.column_stride != 1 ? next : std::min(next + kStripRows, a.rows);
    for (int64_t column = 0; column < b.columns; column += kPanelColumns) {
      const int64_t columns = std::min(kPanelColumns, b.columns - column);
      tile.panel = packs ? panels + column * b.rows : b.data + column;
      tile.addend = addend.From(row, column);
      tile.out = out.Rows(row, rows).Columns(column, columns);
      tile.rows_ahead = std::min(share_ahead, end_ahead - next);
      tile.ahead = a.at(next, 0);
      next += tile.rows_ahead;
      tiles[(columns - 1) / kLanes * kStripRows + rows - 1](tile);
    }
  }
}

void MultiplyInBlocks(const Tiles& tiles, Matrix a, Matrix b, Addend addend, OutMatrix out) {
  const int64_t depth = EvenPart(a.columns, kMaxDepth, 4);
  const int64_t width =
      EvenPart(b.columns, RoundUp(kBlockFloats / depth, kPanelColumns), kPanelColumns);
  // A small transposed matrix, such as a block of attention's weights, is in the cache already.
  const bool packs = a.column_stride != 1 && (a.rows * a.columns > 64 << 10 || b.columns > 64);
  const int64_t height = packs ? EvenPart(a.rows, kMaxPackedRows, kStripRows) : a.rows;
  float* strips = packs ? Scratch(Room::kStrips, height * depth) : nullptr;
  for (int64_t row = 0; row < a.rows; row += height) {
    for (int64_t inner = 0; inner < a.columns; inner += depth) {
      const Matrix left = a.Rows(row, height).Columns(inner, depth);
      if (packs) PackStrips(left, strips);
      const Addend before = inner == 0 ? addend : Addend::Of(out);
      for (int64_t column = 0; column < b.columns; column += width) {
        MultiplyBlock(tiles, left, strips, b.Rows(inner, depth).Columns(column, width),
                      before.From(row, column), out.Rows(row, height).Columns(column, width));
      }
    }
  }
}

void MultiplyWith(const Tiles& tiles, Matrix a, Matrix b, Addend addend, OutMatrix out) {
  if (a.rows == 0 || b.columns == 0) return;
  if (!IsThin(a, b)) return MultiplyInBlocks(tiles, a, b, addend, out);
  // The transposed product streams b from memory once, and packs only the small side.
  const int64_t stride = RoundUp(a.rows, kLanes);
  float* padded = Scratch(Room::kStrips, a.columns * stride);
  std::fill_n(padded, a.columns * stride, 0);
  for (int64_t row = 0; row < a.rows; ++row) {
    for (int64_t i = 0; i < a.columns; ++i) padded[i * stride + row] = *a.at(row, i);
  }
  constexpr int64_t kColumnsAtOnce = 64 * kStripRows;
  float* room = Scratch(Room::kTurned, kColumnsAtOnce * stride);
  for (int64_t first = 0; first < b.columns; first += kColumnsAtOnce) {
    const Matrix part = b.Columns(first, kColumnsAtOnce).Transposed();
    const OutMatrix turned{room, part.rows, stride, stride};
    if (addend.data != nullptr) std::fill_n(room, part.rows * stride, 0);
    for (int64_t row = 0; addend.data != nullptr && row < a.rows; ++row) {
      for (int64_t i = 0; i < part.rows; ++i) *turned.at(i, row) = addend.From(row, first).data[i];
    }
    MultiplyInBlocks(tiles, part, {padded, a.columns, stride, stride},
                     addend.data != nullptr ? Addend::Of(turned) : Addend{}, turned);
    for (int64_t row = 0; row < a.rows; ++row) {
      for (int64_t i = 0; i < part.rows; ++i) *out.at(row, first + i) = *turned.at(i, row);
    }
  }
}

void MultiplyKernel(Matrix a, Matrix b, Addend addend, OutMatrix out) {
  MultiplyWith(kTiles<Singles>, a, b, addend, out);
}

void MultiplyPairsKernel(Matrix a, Matrix b, Addend addend, OutMatrix out) {
  if constexpr (kIsWide) {
    if (UsableDotInstructions().bf16) return MultiplyWith(kTiles<Pairs>, a, b, addend, out);
  }
  MultiplyWith(kTiles<EmulatedPairs>, a, b, addend, out);
}

}  // namespace lockstep::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep::simd {

void Multiply(Matrix a, Matrix b, Addend addend, OutMatrix out) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(MultiplyKernel)(a, b, addend, out);
}

void MultiplyPairs(Matrix a_pairs, Matrix b_pairs, Addend addend, OutMatrix out) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(MultiplyPairsKernel)(a_pairs, b_pairs, addend, out);
}

}  // namespace lockstep::simd
#endif
