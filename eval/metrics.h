// Scores of text against a reference. No LibTorch.
#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <string_view>

namespace lockstep {

// An example's part of a score. A corpus's score is 100 * sum / count over all its examples.
struct Tally {
  double sum = 0;
  int64_t count = 0;

  void operator+=(const Tally& other) {
    sum += other.sum;
    count += other.count;
  }

  // With a count of 0, each error counts as 100.
  double Percent() const;
};

// The fewest substitutions, insertions and deletions, and the reference's length.
Tally WordErrors(std::string_view reference, std::string_view hypothesis);
// The same over code points. The space between two words is one.
Tally CharacterErrors(std::string_view reference, std::string_view hypothesis);

struct Metric {
  // Its keys in JSON.
  std::string_view name;
  std::string_view sum_name;
  std::string_view count_name;
  bool lower_is_better;
  Tally (*tally)(std::string_view reference, std::string_view hypothesis);
};

absl::StatusOr<Metric> FindMetric(std::string_view name);

}  // namespace lockstep
