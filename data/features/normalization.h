// Global mean and variance normalisation of features.
#pragma once

#include <array>

#include "data/features/filter_bank.h"

namespace lockstep {

struct Normalization {
  FeatureFrame mean{};
  FeatureFrame scale{};  // The inverse of the standard deviation.

  void Apply(Features& features) const;
};

struct FeatureSums {
  double frames = 0;
  std::array<double, kMelBins> values{};
  std::array<double, kMelBins> squares{};

  void Add(const Features& features);
  void Add(const FeatureSums& other);

  // Needs at least one frame.
  Normalization ToNormalization() const;
};

}  // namespace lockstep
