// Where a run stands.
#pragma once

#include <cstdint>

#include "base/json.h"

namespace lockstep {

// A step's place in its run. All numbers count from 1, and are 0 before the run's first step.
struct Position {
  int64_t step = 0;
  int64_t epoch = 0;
  int64_t slice = 0;  // It counts in this epoch's order of slices.
  int64_t step_in_slice = 0;
  bool ends_slice = false;
  bool ends_epoch = false;

  // These follow from the flags, and are not stored.
  int64_t slices = 1;
  double done = 0;        // The share of the run that lies before this step.
  bool ends_run = false;  // It also marks where a run first ended, if it was extended later.
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Position, step, epoch, slice, step_in_slice, ends_slice,
                                   ends_epoch)

}  // namespace lockstep
