// How often something is done.
#pragma once

#include <absl/status/statusor.h>

#include <string_view>

#include "trainer/step/position.h"

namespace lockstep {

// "90s", "30m" or "3h50m"
absl::StatusOr<double> ParseSeconds(std::string_view text);

// Whenever any of its parts is due. A part that is 0 never is.
struct Interval {
  int64_t steps = 0;
  int64_t epochs = 0;
  double seconds = 0;

  // "500", "2epoch", "30m", or several with commas between them.
  static absl::StatusOr<Interval> Parse(std::string_view text);
  // By steps or epochs. Clocks are left to the ranks' votes.
  bool IsDue(const Position& position) const;
};

}  // namespace lockstep
