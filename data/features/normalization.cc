#include "data/features/normalization.h"

#include <algorithm>
#include <cmath>

namespace lockstep {

void Normalization::Apply(Features& features) const {
  for (FeatureFrame& frame : features) {
    for (int bin = 0; bin < kMelBins; ++bin) frame[bin] = (frame[bin] - mean[bin]) * scale[bin];
  }
}

void FeatureSums::Add(const Features& features) {
  frames += static_cast<double>(features.size());
  for (const FeatureFrame& frame : features) {
    for (int bin = 0; bin < kMelBins; ++bin) {
      values[bin] += frame[bin];
      squares[bin] += double{frame[bin]} * frame[bin];
    }
  }
}

void FeatureSums::Add(const FeatureSums& other) {
  frames += other.frames;
  for (int bin = 0; bin < kMelBins; ++bin) {
    values[bin] += other.values[bin];
    squares[bin] += other.squares[bin];
  }
}

Normalization FeatureSums::ToNormalization() const {
  // A bin that is constant in training must not blow up when it varies later.
  constexpr double kMinVariance = 1e-2;
  Normalization normalization;
  for (int bin = 0; bin < kMelBins; ++bin) {
    const double mean = values[bin] / frames;
    const double variance = std::max(squares[bin] / frames - mean * mean, kMinVariance);
    normalization.mean[bin] = static_cast<float>(mean);
    normalization.scale[bin] = static_cast<float>(1 / std::sqrt(variance));
  }
  return normalization;
}

}  // namespace lockstep
