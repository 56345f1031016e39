// Percentile bootstrap over a corpus's examples (Koehn 2004; Bisani and Ney 2004).
#pragma once

#include <span>

#include "base/random.h"
#include "eval/metrics/metrics.h"

namespace lockstep {

inline constexpr int kDefaultResamples = 1000;

// Holds the middle 95% of the resampled values, in percent.
struct ConfidenceInterval {
  double low;
  double high;
};

// There must be at least one example and one resample. The same key draws the same examples.
ConfidenceInterval Bootstrap(std::span<const Tally> examples, int resamples, RandomKey key);

// Returns a tally for an example's value, such that the score of many is their mean.
inline Tally TallyForMean(double value) { return {value / 100, 1}; }

struct PairedTest {
  ConfidenceInterval interval;  // It bounds the system's score less the baseline's.
  double p_value;               // It is two-sided, for the hypothesis of no difference.
};

// Both sides must have the same examples in the same order.
PairedTest PairedBootstrap(std::span<const Tally> system, std::span<const Tally> baseline,
                           int resamples, RandomKey key);

}  // namespace lockstep
