// How often something is done.
#pragma once

#include <absl/status/statusor.h>

#include <string_view>

#include "trainer/step/position.h"

namespace lockstep {

// Takes text such as "90s", "30m" or "3h50m".
absl::StatusOr<double> ParseSeconds(std::string_view text);

// An interval is due whenever any of its parts is. A part that is 0 is never due.
struct Interval {
  int64_t steps = 0;
  int64_t epochs = 0;
  double seconds = 0;

  // Takes "500", "2epoch" or "30m", or several of them with commas between.
  static absl::StatusOr<Interval> Parse(std::string_view text);
  // It looks at steps and epochs alone. The ranks vote on whether a time has passed.
  bool IsDue(const Position& position) const;
};

}  // namespace lockstep
