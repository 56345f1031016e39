// Attention in a decoder's step, whose speed is that of the memory.
#include <algorithm>
#include <array>

#include <hwy/cache_control.h>

#include "kernels/simd/scratch.h"
#include "kernels/simd/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/few_queries.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lockstep::simd::HWY_NAMESPACE {

// Wider vectors would add a score's terms in another order.
using Narrow = hn::CappedTag<float, 8>;
using NarrowVector = hn::Vec<Narrow>;
constexpr Narrow kNarrow;
constexpr int64_t kKeysAtOnce = hn::MaxLanes(kNarrow);

// The addresses of some neighbouring keys, or of their values. Past the last, that one repeats.
struct Rows {
  HWY_INLINE Rows(const FewQueries& attention, const float* base, int64_t first) {
    for (int64_t i = 0; i < kKeysAtOnce; ++i)
      at[i] = base + attention.offsets[std::min(first + i, std::ssize(attention.offsets) - 1)];
  }

  std::array<const float*, kKeysAtOnce> at;
};

// Calls body(first key, rows, the head's first channel in those, query, head).
template <typename Body>
HWY_INLINE void ForEachPiece(const FewQueries& attention, const float* base, const Body& body) {
  const int64_t channels = attention.queries.columns / attention.heads;
  const int64_t width = attention.queries.columns / attention.group;
  const int64_t calls = attention.heads * attention.queries.rows;
  const int64_t lines_in_call = RoundUp(kKeysAtOnce * RoundUp(width, 16) / 16, calls) / calls;
  for (int64_t key = 0; key < std::ssize(attention.offsets); key += kKeysAtOnce) {
    const Rows rows(attention, base, key);
    // The next rows are fetched meanwhile, evenly and in the order of their addresses.
    const Rows next(attention, base, key + kKeysAtOnce);
    auto fetch = [&, row = 0, place = int64_t{0}]() mutable {
      for (int64_t i = 0; i < lines_in_call && row < kKeysAtOnce; ++i) {
        hwy::Prefetch(next.at[row] + place);
        place += 16;
        if (place < width) continue;
        place = 0;
        ++row;
      }
    };
    for (int64_t head = 0, first = 0; head < attention.heads; first += channels) {
      for (const int64_t end = head + attention.group; head < end; ++head) {
        for (int64_t query = 0; query < attention.queries.rows; ++query) {
          fetch();
          [[clang::always_inline]] body(key, rows, first, query, head);
        }
      }
    }
  }
}

HWY_INLINE NarrowVector Scores(const float* query, const Rows& keys, int64_t first,
                               int64_t channels) {
  NarrowVector sums[kKeysAtOnce] = {};
  ForEachVector(kNarrow, channels, [&](int64_t channel, size_t count) HWY_ATTR {
    const NarrowVector part = Load(kNarrow, query + channel, count);
#pragma unroll
    for (int i = 0; i < kKeysAtOnce; ++i)
      sums[i] = hn::MulAdd(part, Load(kNarrow, keys.at[i] + first + channel, count), sums[i]);
  });
  // Each round adds neighbouring lanes, and leaves half as many vectors.
#pragma unroll
  for (int left = kKeysAtOnce / 2; left > 0; left /= 2) {
#pragma unroll
    for (int i = 0; i < left; ++i) {
      sums[i] = hn::ConcatEven(kNarrow, sums[2 * i + 1], sums[2 * i]) +
                hn::ConcatOdd(kNarrow, sums[2 * i + 1], sums[2 * i]);
    }
  }
  return sums[0];
}

HWY_INLINE void AddWeighted(const float* weights, const Rows& values, int64_t first,
                            int64_t channels, float* out) {
  Vector factors[kKeysAtOnce];
#pragma unroll
  for (int i = 0; i < kKeysAtOnce; ++i) factors[i] = All(weights[i]);
  ForEachVector(kFloats, channels, [&](int64_t channel, size_t count) HWY_ATTR {
    Vector sum = All(0);
#pragma unroll
    for (int i = 0; i < kKeysAtOnce; ++i)
      sum = hn::MulAdd(factors[i], Load(kFloats, values.at[i] + first + channel, count), sum);
    AddTo(sum, out + channel, count);
  });
}

void AttendKernel(const FewQueries& attention, OutMatrix out) {
  const Matrix queries = attention.queries;
  const int64_t channels = queries.columns / attention.heads;
  const int64_t keys = std::ssize(attention.offsets);
  const int64_t stride = RoundUp(keys, kKeysAtOnce);
  float* scores = Scratch(Room::kScores, queries.rows * attention.heads * stride);
  const auto scores_of = [&](int64_t query, int64_t head) {
    return scores + (query * attention.heads + head) * stride;
  };
  ForEachPiece(attention, attention.keys,
               [&](int64_t key, const Rows& rows, int64_t first, int64_t query, int64_t head)
                   HWY_ATTR {
                     hn::StoreU(Scores(queries.at(query, head * channels), rows, first, channels),
                                kNarrow, scores_of(query, head) + key);
                   });
  float* totals = Scratch(Room::kScoreGradients, queries.rows * attention.heads);
  for (int64_t query = 0; query < queries.rows; ++query) {
    for (int64_t head = 0; head < attention.heads; ++head) {
      const float* bias = attention.bias != nullptr
                              ? attention.bias + head * attention.bias_stride - query
                              : nullptr;
      Denominator denominator;
      AddToSoftmax({stride, keys, attention.scale, bias, {.scale = 1}}, denominator,
                   scores_of(query, head));
      totals[query * attention.heads + head] = denominator.sum;
    }
  }
  for (int64_t query = 0; query < out.rows; ++query) std::fill_n(out.at(query, 0), out.columns, 0);
  ForEachPiece(attention, attention.values,
               [&](int64_t key, const Rows& rows, int64_t first, int64_t query, int64_t head)
                   HWY_ATTR {
                     AddWeighted(scores_of(query, head) + key, rows, first, channels,
                                 out.at(query, head * channels));
                   });
  for (int64_t i = 0; i < queries.rows * attention.heads; ++i) {
    const float share = 1 / totals[i];
    for (float& value :
         std::span(out.at(i / attention.heads, i % attention.heads * channels), channels))
      value *= share;
  }
}

}  // namespace lockstep::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep::simd {

void Attend(const FewQueries& attention, OutMatrix out) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(AttendKernel)(attention, out);
}

}  // namespace lockstep::simd
#endif
