#include "eval/metrics.h"

#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

#include "base/choice.h"
#include "base/text.h"

namespace lockstep {
namespace {

Tally EditErrors(std::span<const std::string_view> reference,
                 std::span<const std::string_view> hypothesis) {
  // distances[j]: from the reference so far to the first j units of the hypothesis.
  std::vector<int64_t> distances(hypothesis.size() + 1);
  std::iota(distances.begin(), distances.end(), 0);
  for (const std::string_view unit : reference) {
    int64_t diagonal = distances[0]++;
    for (size_t j = 1; j < distances.size(); ++j) {
      const int64_t substituted = diagonal + (unit == hypothesis[j - 1] ? 0 : 1);
      diagonal = distances[j];
      distances[j] = std::min({substituted, distances[j] + 1, distances[j - 1] + 1});
    }
  }
  return {.sum = static_cast<double>(distances.back()), .count = std::ssize(reference)};
}

}  // namespace

double Tally::Percent() const { return 100 * sum / std::max<int64_t>(count, 1); }

Tally WordErrors(std::string_view reference, std::string_view hypothesis) {
  return EditErrors(Words(reference), Words(hypothesis));
}

Tally CharacterErrors(std::string_view reference, std::string_view hypothesis) {
  return EditErrors(Characters(SingleSpaced(reference)), Characters(SingleSpaced(hypothesis)));
}

absl::StatusOr<Metric> FindMetric(std::string_view name) {
  return ParseChoice<Metric>(
      "the metric", name,
      {{"wer", {"wer", "word_errors", "words", true, WordErrors}},
       {"cer", {"cer", "character_errors", "characters", true, CharacterErrors}}});
}

}  // namespace lockstep
