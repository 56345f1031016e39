#include "trainer/optim/rate_factors.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include <map>

#include "base/status.h"
#include "base/text/text.h"
#include "trainer/store/freeze.h"

namespace lockstep {

absl::StatusOr<RateFactors> ParseRateFactors(std::string_view text) {
  RateFactors factors;
  for (const std::string_view entry : absl::StrSplit(text, ',', absl::SkipEmpty())) {
    const std::pair<std::string, std::string_view> parts =
        absl::StrSplit(entry, absl::MaxSplits(':', 1));
    double factor = 0;
    if (!absl::SimpleAtod(parts.second, &factor) || !(factor > 0 && factor <= 1e6))
      return BadInput("expected a name and a factor above 0 and up to 1e6, as in lm_head:10, not ",
                      Quoted(entry));
    factors.push_back({parts.first, factor});
  }
  return factors;
}

double FactorOf(const RateFactors& factors, const std::string& parameter) {
  double found = 1;
  for (const auto& [pattern, factor] : factors) {
    if (PatternMatches(pattern, parameter)) found = factor;
  }
  return found;
}

std::vector<RatedSpan> RatedSpans(const FlatParameters& parameters, const Shard& shard,
                                  const RateFactors& factors) {
  std::map<int64_t, double> changes = {{0, 1}};
  for (const FlatParameters::Entry& entry : parameters.entries) {
    const double factor = FactorOf(factors, entry.name);
    if (factor != changes.rbegin()->second) changes[entry.begin] = factor;
  }
  std::vector<RatedSpan> rated;
  for (const Shard::Span& span : shard.spans()) {
    const int64_t span_end = span.begin + span.size;
    for (int64_t begin = span.begin; begin < span_end;) {
      const auto next = changes.upper_bound(begin);
      const int64_t end = next == changes.end() ? span_end : std::min(span_end, next->first);
      rated.push_back(
          {{begin, end - begin, span.packed_begin + begin - span.begin}, std::prev(next)->second});
      begin = end;
    }
  }
  return rated;
}

}  // namespace lockstep
