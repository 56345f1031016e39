#include "comm/backends/shm/combine.h"

#include <type_traits>

// Highway includes this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "comm/backends/shm/combine.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace lockstep::shm::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Arrays = std::span<std::byte* const>;

template <Combine kCombine, typename Vector>
HWY_INLINE Vector Apply(Vector a, Vector b) {
  if constexpr (kCombine == Combine::kSum) return hn::Add(a, b);
  return kCombine == Combine::kMin ? hn::Min(a, b) : hn::Max(a, b);
}

// Moves vectors of `Tag` from and to arrays of T.
template <typename T, typename Tag>
struct Access {
  static constexpr bool kWidens = !std::is_same_v<T, hn::TFromD<Tag>>;

  static HWY_INLINE hn::Vec<Tag> Load(const std::byte* array, size_t i) {
    const auto stored = hn::LoadU(hn::Rebind<T, Tag>(), reinterpret_cast<const T*>(array) + i);
    if constexpr (kWidens) {
      return hn::PromoteTo(Tag(), stored);
    } else {
      return stored;
    }
  }

  static HWY_INLINE void Store(hn::Vec<Tag> value, std::byte* array, size_t i) {
    const hn::Rebind<T, Tag> stored;
    if constexpr (kWidens) {
      hn::StoreU(hn::DemoteTo(stored, value), stored, reinterpret_cast<T*>(array) + i);
    } else {
      hn::StoreU(value, stored, reinterpret_cast<T*>(array) + i);
    }
  }
};

template <typename T, typename Wide, Combine kCombine>
void CombineAs(Arrays sources, Arrays targets, size_t size) {
  using Whole = Access<T, hn::ScalableTag<Wide>>;
  const size_t lanes = hn::Lanes(hn::ScalableTag<Wide>());
  size_t i = 0;
  for (; i + 4 * lanes <= size; i += 4 * lanes) {
    auto a = Whole::Load(sources[0], i);
    auto b = Whole::Load(sources[0], i + lanes);
    auto c = Whole::Load(sources[0], i + 2 * lanes);
    auto d = Whole::Load(sources[0], i + 3 * lanes);
    for (const std::byte* source : sources.subspan(1)) {
      a = Apply<kCombine>(a, Whole::Load(source, i));
      b = Apply<kCombine>(b, Whole::Load(source, i + lanes));
      c = Apply<kCombine>(c, Whole::Load(source, i + 2 * lanes));
      d = Apply<kCombine>(d, Whole::Load(source, i + 3 * lanes));
    }
    for (std::byte* target : targets) {
      Whole::Store(a, target, i);
      Whole::Store(b, target, i + lanes);
      Whole::Store(c, target, i + 2 * lanes);
      Whole::Store(d, target, i + 3 * lanes);
    }
  }
  using Single = Access<T, hn::CappedTag<Wide, 1>>;
  for (; i < size; ++i) {
    auto value = Single::Load(sources[0], i);
    for (const std::byte* source : sources.subspan(1))
      value = Apply<kCombine>(value, Single::Load(source, i));
    for (std::byte* target : targets) Single::Store(value, target, i);
  }
}

template <typename T, typename Wide = T>
void CombineOf(Combine combine, Arrays sources, Arrays targets, int64_t bytes) {
  const size_t size = bytes / sizeof(T);
  if (combine == Combine::kSum) CombineAs<T, Wide, Combine::kSum>(sources, targets, size);
  if (combine == Combine::kMin) CombineAs<T, Wide, Combine::kMin>(sources, targets, size);
  if (combine == Combine::kMax) CombineAs<T, Wide, Combine::kMax>(sources, targets, size);
}

void CombineKernel(Element element, Combine combine, Arrays sources, Arrays targets,
                   int64_t bytes) {
  if (element == Element::kInt64) CombineOf<int64_t>(combine, sources, targets, bytes);
  if (element == Element::kFp64) CombineOf<double>(combine, sources, targets, bytes);
  if (element == Element::kFp32) CombineOf<float>(combine, sources, targets, bytes);
  if (element == Element::kBf16)
    CombineOf<hwy::bfloat16_t, float>(combine, sources, targets, bytes);
}

}  // namespace lockstep::shm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep::shm {

void CombineArrays(Element element, Combine combine, std::span<std::byte* const> sources,
                   std::span<std::byte* const> targets, int64_t bytes) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(CombineKernel)(element, combine, sources, targets, bytes);
}

}  // namespace lockstep::shm
#endif
