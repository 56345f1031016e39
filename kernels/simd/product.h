// Matrix products on plain arrays, on one thread.
#pragma once

#include <cstdint>

#include "kernels/simd/matrix.h"

namespace lockstep::simd {

// out = addend + a b. `a` has a column, and the addend may be `out`. An element's bits depend only
// on its own row of `a`, column of `b` and addend, so a product may be cut up along `out`.
void Multiply(Matrix a, Matrix b, Addend addend, OutMatrix out);

// It does the same after rounding both factors to bf16. The sums stay in fp32.
void MultiplyInBf16(Matrix a, Matrix b, Addend addend, OutMatrix out);

// Either of those two.
using Multiplier = void (*)(Matrix a, Matrix b, Addend addend, OutMatrix out);

// These take one factor, or both, as pairs. Each element of such a matrix holds two bf16 numbers,
// which are neighbours in the sum.
void MultiplyByPairs(Matrix a, Matrix b_pairs, Addend addend, OutMatrix out);
void MultiplyPairs(Matrix a_pairs, Matrix b_pairs, Addend addend, OutMatrix out);

// Converts bf16 to fp32.
void Widen(const uint16_t* x, int64_t size, float* out);

}  // namespace lockstep::simd
