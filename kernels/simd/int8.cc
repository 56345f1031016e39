// An input x of a run is stored as the unsigned byte x / scale + zero, and a weight as the signed
// byte weight / scale. Four neighbouring bytes make a word, and a vector has one word for each of
// several outputs.
//
// AVX2 adds products in 16 bits at first. Each scale of the weights is chosen so that four products
// can be added there, which makes AVX2 a third faster than if only two could, and never overflows.
#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include <hwy/cache_control.h>

#include "kernels/simd/int8.h"
#include "kernels/simd/processor.h"
#include "kernels/simd/scratch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/int8.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lockstep::simd::HWY_NAMESPACE {

using Integers = hn::RebindToSigned<Floats>;
using IntegerVector = hn::Vec<Integers>;
constexpr Integers kIntegers;

constexpr int64_t kStripRows = 4;
constexpr int64_t kPanelVectors = kLanes == 16 ? 4 : 2;
constexpr int64_t kPanelColumns = kPanelVectors * kLanes;
constexpr int64_t kRunSize = 256;

// The words of a run follow two floats. The first is its scale. The second is the zero for inputs,
// and the sum of the bytes for weights.
constexpr int64_t kHeaderWords = 2;
constexpr int64_t WordsIn(int64_t run_size) { return RoundUp(run_size, 8) / 4; }

int64_t WordsOfRow(int64_t size) {
  return WordsIn(size) + kHeaderWords * (RoundUp(size, kRunSize) / kRunSize);
}

// Writes each word `kPanelColumns` after the one before.
HWY_INLINE void RoundWeights(const float* weights, int64_t size, float* out) {
  const hn::FixedTag<float, 4> four;
  const auto word_at = [=](int64_t word) HWY_ATTR {
    return Load(four, weights + std::min(4 * word, size),
                std::clamp<int64_t>(size - 4 * word, 0, 4));
  };
  // The products that are added in 16 bits are of two neighbours in each of two words.
  auto largest = hn::Zero(four);
  auto flaws = hn::Zero(four);
  for (int64_t word = 0; word < WordsIn(size); word += 2) {
    const auto first = word_at(word);
    const auto second = word_at(word + 1);
    const auto positive = hn::ZeroIfNegative(first) + hn::ZeroIfNegative(second);
    const auto negative = hn::ZeroIfNegative(hn::Neg(first)) + hn::ZeroIfNegative(hn::Neg(second));
    largest = hn::Max(hn::Max(largest, positive + hn::Reverse2(four, positive)),
                      negative + hn::Reverse2(four, negative));
    flaws = hn::MulAdd(first + second, hn::Zero(four), flaws);
  }
  // Rounding adds at most 2, and 128 times the largest input fits 16 bits.
  const float scale = std::max(hn::ReduceMax(four, largest) / 126, 1e-30F);
  const hn::RebindToSigned<decltype(four)> integers;
  const hn::Rebind<int8_t, decltype(four)> bytes;
  auto sums = hn::Zero(integers);
  for (int64_t word = 0; word < WordsIn(size); ++word) {
    const auto rounded = hn::NearestInt(word_at(word) * hn::Set(four, 1 / scale));
    sums = sums + rounded;
    hn::StoreU(hn::DemoteTo(bytes, rounded), bytes,
               reinterpret_cast<int8_t*>(out + (kHeaderWords + word) * kPanelColumns));
  }
  // A weight that is not finite makes the scale NaN.
  out[0] = scale + hn::ReduceSum(four, flaws);
  out[kPanelColumns] = static_cast<float>(hn::ReduceSum(integers, sums));
}

void SetWeightsKernel(Matrix rows, const float* factors, float* panels) {
  const int64_t words = WordsOfRow(rows.columns);
  std::fill_n(panels + rows.rows / kPanelColumns * kPanelColumns * words,
              rows.rows % kPanelColumns == 0 ? 0 : kPanelColumns * words, 0);
  for (int64_t row = 0; row < rows.rows; ++row) {
    float* out = panels + row / kPanelColumns * kPanelColumns * words + row % kPanelColumns;
    for (int64_t first = 0; first < rows.columns; first += kRunSize) {
      const int64_t size = std::min(kRunSize, rows.columns - first);
      HWY_ALIGN float run[kRunSize];
      for (int64_t i = 0; i < size; ++i) run[i] = rows.at(row, first)[i] / factors[first + i];
      RoundWeights(run, size, out);
      out += (kHeaderWords + WordsIn(kRunSize)) * kPanelColumns;
    }
  }
}

HWY_INLINE void RoundInputs(const float* x, const float* factors, int64_t size, float* out) {
  HWY_ALIGN float run[kRunSize];
  Vector lowest = All(0);
  Vector highest = All(0);
  Vector flaws = All(0);
  ForEachVector(kFloats, size, [&](int64_t i, size_t count) HWY_ATTR {
    const Vector values = Load(kFloats, x + i, count) * Load(kFloats, factors + i, count);
    hn::Store(values, kFloats, run + i);
    lowest = hn::Min(lowest, values);
    highest = hn::Max(highest, values);
    flaws = hn::Or(flaws, values - values);
  });
  const float low = hn::ReduceMin(kFloats, lowest);
  const float scale = std::max((hn::ReduceMax(kFloats, highest) - low) / 255, 1e-30F);
  const Vector zero = hn::Round(All(-low / scale));
  const hn::Rebind<uint8_t, Floats> bytes;
  ForEachVector(kFloats, size, [=, &run](int64_t i, size_t count) HWY_ATTR {
    const Vector shifted = hn::MulAdd(hn::Load(kFloats, run + i), All(1 / scale), zero);
    Store(hn::DemoteTo(bytes, hn::NearestInt(shifted)), bytes,
          reinterpret_cast<uint8_t*>(out + kHeaderWords) + i, count);
  });
  out[0] = hn::AllFalse(kFloats, hn::IsNaN(flaws)) ? scale : NAN;
  out[1] = hn::GetLane(zero);
}

struct TwoWords {
  IntegerVector first;
  IntegerVector second;
};

template <bool kHasVnni>
HWY_INLINE IntegerVector AddProducts(TwoWords inputs, TwoWords weights, IntegerVector sum) {
  if constexpr (kHasVnni) {
#if HWY_TARGET == HWY_AVX3
    asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(inputs.first.raw), "v"(weights.first.raw));
    asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(inputs.second.raw), "v"(weights.second.raw));
#elif HWY_TARGET == HWY_AVX2
    asm("%{vex%} vpdpbusd %2, %1, %0"
        : "+x"(sum.raw)
        : "x"(inputs.first.raw), "x"(weights.first.raw));
    asm("%{vex%} vpdpbusd %2, %1, %0"
        : "+x"(sum.raw)
        : "x"(inputs.second.raw), "x"(weights.second.raw));
#endif
    return sum;
  }
  const hn::Repartition<int16_t, Integers> shorts;
  const auto products = [=](IntegerVector input, IntegerVector weight) HWY_ATTR {
    return hn::SatWidenMulPairwiseAdd(shorts,
                                      hn::BitCast(hn::Repartition<uint8_t, Integers>(), input),
                                      hn::BitCast(hn::Repartition<int8_t, Integers>(), weight));
  };
  const auto fours =
      products(inputs.first, weights.first) + products(inputs.second, weights.second);
  return sum + hn::WidenMulPairwiseAdd(kIntegers, fours, hn::Set(shorts, 1));
}

struct Tile {
  const float* strip;  // Its rows are `words` apart.
  const float* panel;
  int64_t words;
  Addend addend;
  OutMatrix out;
};

template <bool kHasVnni, int kRows>
HWY_NOINLINE void MultiplyTile(const Tile& tile) {
  HWY_ALIGN float totals[kRows][kPanelColumns] = {};
  for (int row = 0; row < kRows; ++row) {
    for (int i = 0; i < kPanelColumns; i += 16) hwy::Prefetch(tile.out.at(row, i));
  }
  const int64_t words = tile.words;
  const float* a = tile.strip;
  const float* b = tile.panel;
  for (const float* end = a + words; a < end;) {
    const float* a_header = std::exchange(a, a + kHeaderWords);
    const float* b_header = std::exchange(b, b + kHeaderWords * kPanelColumns);
    IntegerVector sums[kRows][kPanelVectors] = {};
    for (const float* run_end = a + std::min(end - a, WordsIn(kRunSize)); a < run_end;
         a += 2, b += 2 * kPanelColumns) {
      TwoWords weights[kPanelVectors];
#pragma unroll
      for (int i = 0; i < kPanelVectors; ++i) {
        weights[i] = {hn::BitCast(kIntegers, hn::Load(kFloats, b + i * kLanes)),
                      hn::BitCast(kIntegers, hn::Load(kFloats, b + kPanelColumns + i * kLanes))};
        hwy::Prefetch(b + words * kPanelColumns + 2 * i * kLanes);
      }
#pragma unroll
      for (int row = 0; row < kRows; ++row) {
        const TwoWords inputs{hn::BitCast(kIntegers, All(a[row * words])),
                              hn::BitCast(kIntegers, All(a[row * words + 1]))};
#pragma unroll
        for (int i = 0; i < kPanelVectors; ++i)
          sums[row][i] = AddProducts<kHasVnni>(inputs, weights[i], sums[row][i]);
      }
    }
#pragma unroll
    for (int row = 0; row < kRows; ++row) {
#pragma unroll
      for (int i = 0; i < kPanelVectors; ++i) {
        const Vector exact = hn::NegMulAdd(All(a_header[row * words + 1]),
                                           hn::Load(kFloats, b_header + kPanelColumns + i * kLanes),
                                           hn::ConvertTo(kFloats, sums[row][i]));
        const Vector scale = All(a_header[row * words]) * hn::Load(kFloats, b_header + i * kLanes);
        float* total = &totals[row][i * kLanes];
        hn::Store(hn::MulAdd(exact, scale, hn::Load(kFloats, total)), kFloats, total);
      }
    }
  }
  for (int row = 0; row < kRows; ++row) {
    const float* addend = tile.addend.From(row, 0).data;
    float* out = tile.out.at(row, 0);
    ForEachVector(kFloats, tile.out.columns, [&](int64_t i, size_t count) HWY_ATTR {
      const Vector total = hn::Load(kFloats, &totals[row][i]);
      Store(addend != nullptr ? total + Load(kFloats, addend + i, count) : total, kFloats, out + i,
            count);
    });
  }
}

template <bool kHasVnni>
constexpr std::array kTiles{MultiplyTile<kHasVnni, 1>, MultiplyTile<kHasVnni, 2>,
                            MultiplyTile<kHasVnni, 3>, MultiplyTile<kHasVnni, kStripRows>};

// A panel stays in the first cache while it meets a block of inputs, which stays in the second.
void ApplyKernel(Matrix x, const float* factors, const float* panels, Addend addend,
                 OutMatrix out) {
  constexpr int64_t kBlockWords = 48 << 10;
  const DotInstructions usable = UsableDotInstructions();
  const bool has_vnni = kLanes == 16 ? usable.wide_int8 : kLanes == 8 && usable.int8;
  const auto& tiles = has_vnni ? kTiles<true> : kTiles<false>;
  const int64_t words = WordsOfRow(x.columns);
  const int64_t height = EvenPart(x.rows, RoundUp(kBlockWords / words + 1, kStripRows), kStripRows);
  float* block = Scratch(Room::kStrips, height * words);
  for (int64_t top = 0; top < x.rows; top += height) {
    const int64_t rows = std::min(height, x.rows - top);
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t first = 0; first < x.columns; first += kRunSize) {
        RoundInputs(x.at(top + row, first), factors + first, std::min(kRunSize, x.columns - first),
                    block + row * words + WordsOfRow(first));
      }
    }
    for (int64_t column = 0; column < out.columns; column += kPanelColumns) {
      for (int64_t row = 0; row < rows; row += kStripRows) {
        tiles[std::min(kStripRows, rows - row) - 1](
            {block + row * words, panels + column * words, words, addend.From(top + row, column),
             out.Rows(top + row, kStripRows).Columns(column, kPanelColumns)});
      }
    }
  }
}

}  // namespace lockstep::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep::simd {

Int8Weight::Int8Weight(int64_t outputs, std::vector<float> input_factors)
    : input_factors_(std::move(input_factors)),
      words_of_output_(HWY_STATIC_DISPATCH(WordsOfRow)(std::ssize(input_factors_))),
      panels_(hwy::AllocateAligned<float>(RoundUp(outputs, kOutputUnit) * words_of_output_)) {
  if (!panels_) throw std::bad_alloc();
}

void Int8Weight::Set(int64_t first, Matrix rows) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(SetWeightsKernel)(rows, input_factors_.data(),
                                                      &panels_[first * words_of_output_]);
}

void Int8Weight::Apply(Matrix x, int64_t first, Addend addend, OutMatrix out) const {
  if (x.rows == 0) return;
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(ApplyKernel)(x, input_factors_.data(),
                                                 &panels_[first * words_of_output_], addend, out);
}

}  // namespace lockstep::simd
#endif
