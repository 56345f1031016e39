#pragma once

#include <algorithm>
#include <cstdint>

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
  double Percent() const { return 100 * sum / std::max<int64_t>(count, 1); }
};

}  // namespace lockstep
