// The flags of `train`.
#pragma once

#include <absl/status/statusor.h>
#include <gflags/gflags.h>

#include "trainer/run.h"

DECLARE_string(model);
DECLARE_string(train);
DECLARE_string(dev);
DECLARE_string(out);
DECLARE_bool(dry_run);

namespace lockstep {

// Checks every value.
absl::StatusOr<RunOptions> RunOptionsFromFlags();

}  // namespace lockstep
