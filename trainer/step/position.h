// Where a run stands.
#pragma once

#include <cstdint>

#include "base/json.h"

namespace lockstep {

// Of a step. All count from 1, and are 0 before the run's first.
struct Position {
  int64_t step = 0;
  int64_t epoch = 0;
  int64_t slice = 0;  // In this epoch's order of slices.
  int64_t step_in_slice = 0;
  bool ends_slice = false;
  bool ends_epoch = false;

  // These follow from the flags, and are not stored.
  int64_t slices = 1;
  double done = 0;  // The share of the run that lies before this step.
  bool ends_run = false;
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Position, step, epoch, slice, step_in_slice, ends_slice,
                                   ends_epoch)

}  // namespace lockstep
