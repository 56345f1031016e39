// What the vector kernels share. Highway includes each of their files, and so this one, again for
// each instruction set.
#if defined(LOCKSTEP_VECTORS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LOCKSTEP_VECTORS_INL_H
#undef LOCKSTEP_VECTORS_INL_H
#else
#define LOCKSTEP_VECTORS_INL_H
#endif

#include <hwy/highway.h>

#include <numbers>

#include "kernels/arguments.h"

HWY_BEFORE_NAMESPACE();
namespace lockstep::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;
inline constexpr Floats kFloats;
inline constexpr int64_t kLanes = hn::MaxLanes(kFloats);

HWY_INLINE Vector All(float value) { return hn::Set(kFloats, value); }

// Adds up the consecutive vectors of an array, in an order that is the same for every width of
// vector. Element i goes to partial sum i % 16, and then the upper half of those is added to the
// lower half, again and again.
class Accumulator {
 public:
  HWY_INLINE void Add(Vector values) { Replace(hn::Add(parts_[0], values)); }
  HWY_INLINE void AddProduct(Vector a, Vector b) { Replace(hn::MulAdd(a, b, parts_[0])); }

  HWY_INLINE float Total() {
    for (int half = kParts / 2; half > 0; half /= 2) {
      for (int i = 0; i < half; ++i) parts_[i] = hn::Add(parts_[i], parts_[i + half]);
    }
    return Fold(kFloats, parts_[0]);
  }

 private:
  static constexpr int kParts = 16 / kLanes;

  // The parts take turns at the front. Where the turns stop does not change the total.
  HWY_INLINE void Replace(Vector first) {
    for (int i = 1; i < kParts; ++i) parts_[i - 1] = parts_[i];
    parts_[kParts - 1] = first;
  }

  template <typename Tag>
  static HWY_INLINE float Fold(Tag tag, hn::Vec<Tag> values) {
    if constexpr (hn::MaxLanes(tag) == 1) {
      return hn::GetLane(values);
    } else {
      const hn::Half<Tag> half;
      return Fold(half, hn::Add(hn::LowerHalf(half, values), hn::UpperHalf(half, values)));
    }
  }

  Vector parts_[kParts] = {};
};

// Calls body(index, count) for each whole vector of `tag`, then for what is left.
template <typename Tag, typename Body>
HWY_INLINE void ForEachVector(Tag tag, int64_t size, const Body& body) {
  const int64_t lanes = hn::Lanes(tag);
  int64_t i = 0;
  for (; i + lanes <= size; i += lanes) [[clang::always_inline]]
    body(i, lanes);
  if (i < size) [[clang::always_inline]]
    body(i, size - i);
}

// With a constant `count` the choice costs nothing, and whole vectors avoid masked moves.
template <typename Tag, typename T>
HWY_INLINE auto Load(Tag tag, const T* from, size_t count) {
  return count == hn::Lanes(tag) ? hn::LoadU(tag, from) : hn::LoadN(tag, from, count);
}

template <typename Tag, typename T>
HWY_INLINE void Store(hn::Vec<Tag> value, Tag tag, T* to, size_t count) {
  count == hn::Lanes(tag) ? hn::StoreU(value, tag, to) : hn::StoreN(value, tag, to, count);
}

HWY_INLINE void AddTo(Vector values, float* sums, size_t count) {
  Store(hn::Add(Load(kFloats, sums, count), values), kFloats, sums, count);
}

// The values of the elements from `index` on, after dropout.
HWY_INLINE Vector Dropped(Vector values, int64_t index, const DropoutMask& mask) {
  if (mask.threshold == 0) return hn::Mul(values, All(mask.scale));
  const hn::RebindToUnsigned<Floats> words;
  const uint32_t first = index * kHashMultipliers[0] + mask.key;
  auto hash = hn::Mul(hn::Iota(words, 0), hn::Set(words, kHashMultipliers[0]));
  hash = hn::Add(hash, hn::Set(words, first));
  hash = hn::Mul(hn::Xor(hash, hn::ShiftRight<16>(hash)), hn::Set(words, kHashMultipliers[1]));
  hash = hn::Xor(hash, hn::Set(words, static_cast<uint32_t>(mask.key >> 32)));
  hash = hn::Mul(hn::Xor(hash, hn::ShiftRight<15>(hash)), hn::Set(words, kHashMultipliers[2]));
  const hn::RebindToSigned<Floats> integers;
  const auto dropped =
      hn::Lt(hn::BitCast(integers, hn::ShiftRight<8>(hash)), hn::Set(integers, mask.threshold));
  return hn::IfThenZeroElse(hn::RebindMask(kFloats, dropped), hn::Mul(values, All(mask.scale)));
}

// The factors start with the constant one. The even and the odd powers are summed side by side,
// which halves the wait for the result.
template <int kSize>
HWY_INLINE Vector Polynomial(Vector x, const float (&factors)[kSize]) {
  Vector sums[2] = {};
#pragma unroll
  for (int i = kSize - 1; i > 0; --i) {
    const Vector factor = All(factors[i]);
    sums[i % 2] = i + 2 < kSize ? hn::MulAdd(sums[i % 2], x * x, factor) : factor;
  }
  return hn::MulAdd(hn::MulAdd(sums[0], x, sums[1]), x, All(factors[0]));
}

// exp(x) for x <= 0. Below 2e-22 it is 0, since subnormal numbers would slow what follows. NaN
// stays. With x = n ln(2) + r, it is 2^n times a minimax
// polynomial in r, whose relative error is below 1e-7.
HWY_INLINE Vector ExpOfNegative(Vector x) {
  // Adding this rounds to an integer, and leaves the biased exponent of 2^n in the lowest bits.
  const Vector shift = All(0x1.8p23F + 127);
  const Vector shifted = hn::MulAdd(x, All(std::numbers::log2e_v<float>), shift);
  const Vector n = hn::Sub(shifted, shift);
  constexpr float kShortLn2 = 355.F / 512;  // Its products with n are exact.
  const Vector r = hn::NegMulAdd(n, All(static_cast<float>(std::numbers::ln2 - kShortLn2)),
                                 hn::NegMulAdd(n, All(kShortLn2), x));
  const Vector series =
      Polynomial(r, {1, 0.9999997F, 0.49999148F, 0.16667639F, 0.041898124F, 0.008290237F});
  const auto exponent = hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<Floats>(), shifted));
  return hn::IfThenZeroElse(hn::Lt(x, All(-50)), hn::Mul(series, hn::BitCast(kFloats, exponent)));
}

}  // namespace lockstep::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
