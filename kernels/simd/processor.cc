#include "kernels/simd/processor.h"

#include <cpuid.h>
#include <hwy/targets.h>

namespace lockstep::simd {

bool HasPortableBits() { return (hwy::SupportedTargets() & (HWY_AVX2 | HWY_AVX3)) != 0; }

DotInstructions& UsableDotInstructions() {
  static DotInstructions usable = [] {
    struct {
      unsigned a, b, c, d;
    } first{}, second{};
    __get_cpuid_count(7, 0, &first.a, &first.b, &first.c, &first.d);
    __get_cpuid_count(7, 1, &second.a, &second.b, &second.c, &second.d);
    return DotInstructions{.bf16 = (second.a & bit_AVX512BF16) != 0,
                           .wide_int8 = (first.c & bit_AVX512VNNI) != 0,
                           .int8 = (second.a & bit_AVXVNNI) != 0,
                           .tiles = (first.d & bit_AMXBF16) != 0};
  }();
  return usable;
}

}  // namespace lockstep::simd
