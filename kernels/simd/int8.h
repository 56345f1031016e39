// Products in 8-bit integers, for models that are not being trained.
#pragma once

#include <hwy/aligned_allocator.h>

#include <cstdint>
#include <vector>

#include "kernels/simd/matrix.h"

namespace lockstep::simd {

// A weight [output, input], rounded and laid out for the product. Each run of an output's inputs
// has a scale of its own, as has each run of a row that is multiplied by it. The bits of a result
// depend only on its own row, and are the same with AVX2, AVX-512 and VNNI.
class Int8Weight {
 public:
  // A range of outputs must start at a multiple of this.
  static constexpr int64_t kOutputUnit = 64;

  // Before they are rounded, each input is multiplied by its factor and its weights are divided by
  // it. That changes no exact product, but decides which side bears the error.
  Int8Weight(int64_t outputs, std::vector<float> input_factors);

  // Sets the outputs from `first` on. Threads may set different ones at once.
  void Set(int64_t first, Matrix rows);

  // out = addend + x weight^T, for the outputs from `first` on. x's columns must be neighbours.
  void Apply(Matrix x, int64_t first, Addend addend, OutMatrix out) const;

 private:
  std::vector<float> input_factors_;
  int64_t words_of_output_;
  hwy::AlignedFreeUniquePtr<float[]> panels_;
};

}  // namespace lockstep::simd
