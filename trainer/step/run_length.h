// How long a run is planned to be, and how long it was planned to be before it was extended.
#pragma once

#include <absl/status/statusor.h>

#include <map>
#include <string>
#include <string_view>

#include "trainer/step/position.h"

namespace lockstep {

// The run ends at whichever limit comes first. 0 is no limit, and at least one must be set.
struct RunLength {
  int64_t epochs = 0;
  int64_t steps = 0;

  // Without any limit, a run has 30 epochs.
  RunLength OrDefault() const { return *this == RunLength() ? RunLength{.epochs = 30} : *this; }

  bool EndsAt(const Position& position) const {
    return (steps > 0 && position.step == steps) ||
           (position.ends_epoch && position.epoch == epochs);
  }

  // Says whether neither limit is below the other run's.
  bool Covers(const RunLength& other) const;

  // Returns text such as "3 epochs or 500 steps".
  std::string Describe() const;

  bool operator==(const RunLength&) const = default;
};

// It maps the last step that each earlier length governed to that length.
using EarlierLengths = std::map<int64_t, RunLength>;

// These convert from and to text such as "100:100,180:3epoch,250:300+5epoch".
absl::StatusOr<EarlierLengths> ParseEarlierLengths(std::string_view text);
std::string EarlierLengthsAsText(const EarlierLengths& lengths);

}  // namespace lockstep
