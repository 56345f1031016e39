// The constants of the filter bank.
#pragma once

#include <array>
#include <complex>
#include <vector>

#include "data/features/filter_bank.h"

namespace lockstep {

struct FilterBankTables {
  // A frame is padded to 512 samples, which are transformed as 256 complex points.
  static constexpr int kPoints = 256;

  struct Triangle {
    int first_bin = 0;
    std::vector<float> weights;
  };

  static const FilterBankTables& Get();

  // Povey's window. It also scales the samples to 16-bit integers, as Kaldi has them, and halves
  // them, as joining the transforms of the even and the odd samples doubles the result.
  std::array<float, kFrameLength> window;
  std::array<std::complex<float>, 2 * kPoints> turns;  // exp(-2 pi i k / 512)
  std::array<int, kPoints> place_of_bin;               // The bin's digits in base 4, reversed.
  std::array<Triangle, kMelBins> triangles;            // None of them has bin 0.
};

}  // namespace lockstep
