// What //eval:score prints.
#pragma once

#include <string>

#include "base/json.h"
#include "eval/metrics/metrics.h"
#include "eval/scoring/bootstrap.h"
#include "eval/scoring/text_pairs.h"

namespace lockstep {

struct ReportOptions {
  std::string metric;  // wer, cer, or rouge for all its types.
  RougeOptions rouge;
  int resamples = kDefaultResamples;
  uint64_t seed = 0;

  SettingGroups Settings() {
    return {{"",
             {{"bootstrap", InRange(resamples, 0, 1e6),
               "Resamples for the 95% intervals and the paired test. 0: none."},
              {"seed", InRange(seed, 0, UINT64_MAX), "Decides the resamples."}}},
            rouge.Settings()};
  }
};

// Returns the scores, as docs/scoring.md describes them. The baselines must have the same examples.
absl::StatusOr<Json> ScoreReport(const TextPairs& system, std::span<const TextPairs> baselines,
                                 const ReportOptions& options);

// Returns a report as a table for people.
std::string ReportAsText(const Json& report);

// Returns JSON Lines with each example's scores.
absl::StatusOr<std::string> ExampleScores(const TextPairs& pairs, const ReportOptions& options);

// Returns the examples with word errors. Each has three lines: the reference, the hypothesis, and
// the marks S, D and I.
std::string AlignedErrors(const TextPairs& pairs);

}  // namespace lockstep
