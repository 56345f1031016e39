// What the vector kernels share. Highway includes each of their files, and so this one, again for
// each instruction set.
#if defined(LOCKSTEP_VECTORS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LOCKSTEP_VECTORS_INL_H
#undef LOCKSTEP_VECTORS_INL_H
#else
#define LOCKSTEP_VECTORS_INL_H
#endif

#include <hwy/contrib/math/math-inl.h>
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
HWY_INLINE float Total(Vector values) { return hn::ReduceSum(kFloats, values); }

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

// exp(x) for x <= 0. Below 2e-22 it is 0, since subnormal numbers would slow what follows. NaN
// stays, which Highway's Exp does not ensure. With x = n ln(2) + r, it is 2^n times Taylor's
// series in r.
HWY_INLINE Vector ExpOfNegative(Vector x) {
  // Adding this rounds to an integer, and leaves the biased exponent of 2^n in the lowest bits.
  const Vector shift = All(0x1.8p23F + 127);
  const Vector shifted = hn::MulAdd(x, All(std::numbers::log2e_v<float>), shift);
  const Vector n = hn::Sub(shifted, shift);
  constexpr float kShortLn2 = 355.F / 512;  // Its products with n are exact.
  const Vector r = hn::NegMulAdd(n, All(static_cast<float>(std::numbers::ln2 - kShortLn2)),
                                 hn::NegMulAdd(n, All(kShortLn2), x));
  Vector series = All(1.F / 5040);
#pragma unroll
  for (const float factorial : {720, 120, 24, 6, 2, 1, 1})
    series = hn::MulAdd(series, r, All(1 / factorial));
  const auto exponent = hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<Floats>(), shifted));
  return hn::IfThenZeroElse(hn::Lt(x, All(-50)), hn::Mul(series, hn::BitCast(kFloats, exponent)));
}

}  // namespace lockstep::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
