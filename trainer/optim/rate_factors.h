// Learning rates that differ between parameters.
#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <vector>

#include "trainer/store/parameter_store.h"

namespace lockstep {

struct RateFactor {
  std::string pattern;  // It names parameters as in trainer/store/freeze.h.
  double factor;
};
using RateFactors = std::vector<RateFactor>;

// Takes text such as "lm_head:10,encoder:0.1".
absl::StatusOr<RateFactors> ParseRateFactors(std::string_view text);

// Returns the factor of the last pattern that matches, or 1.
double FactorOf(const RateFactors& factors, const std::string& parameter);

struct RatedSpan {
  Shard::Span span;
  double factor;
};

// Returns the shard's spans, cut wherever the factor changes.
std::vector<RatedSpan> RatedSpans(const FlatParameters& parameters, const Shard& shard,
                                  const RateFactors& factors);

}  // namespace lockstep
