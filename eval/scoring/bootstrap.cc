#include "eval/scoring/bootstrap.h"

#include <algorithm>
#include <functional>
#include <vector>

namespace lockstep {
namespace {

std::vector<double> Resample(std::span<const Tally> examples, int resamples, RandomKey key) {
  std::vector<double> values(resamples);
  for (int resample = 0; resample < resamples; ++resample) {
    const RandomKey draws = key.With(resample);
    Tally total;
    for (size_t i = 0; i < examples.size(); ++i)
      total += examples[draws.With(i).Below(std::ssize(examples))];
    values[resample] = total.Percent();
  }
  return values;
}

ConfidenceInterval Middle(std::vector<double> values) {
  std::ranges::sort(values);
  const size_t tail = values.size() / 40;
  return {values[tail], values[values.size() - 1 - tail]};
}

}  // namespace

ConfidenceInterval Bootstrap(std::span<const Tally> examples, int resamples, RandomKey key) {
  return Middle(Resample(examples, resamples, key));
}

PairedTest PairedBootstrap(std::span<const Tally> system, std::span<const Tally> baseline,
                           int resamples, RandomKey key) {
  std::vector<double> differences = Resample(system, resamples, key);
  std::ranges::transform(differences, Resample(baseline, resamples, key), differences.begin(),
                         std::minus());
  const int64_t against =
      std::min(std::ranges::count_if(differences, [](double d) { return d <= 0; }),
               std::ranges::count_if(differences, [](double d) { return d >= 0; }));
  // The corpus itself counts as one resample, so the value is never 0.
  return {Middle(differences), std::min(1.0, 2.0 * (against + 1) / (resamples + 1))};
}

}  // namespace lockstep
