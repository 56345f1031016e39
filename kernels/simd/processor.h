// What this processor can do.
#pragma once

namespace lockstep::simd {

// Says whether it has AVX2 and FMA. All such processors give the same bits in fp32 and in int8.
bool HasPortableBits();

// Instructions that multiply several short numbers and add them up. Without one, a product takes
// several older instructions in its place. A test may switch them off.
struct DotInstructions {
  bool bf16;       // AVX512-BF16
  bool wide_int8;  // AVX512-VNNI
  bool int8;       // AVX-VNNI
  bool tiles;      // AMX-BF16, which only LibTorch uses.
};
DotInstructions& UsableDotInstructions();

}  // namespace lockstep::simd
