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

// Whether a run's flags.txt has the present recipe and corpora.
bool DescribesThisRun(std::string_view flagfile);

// Checks every value.
absl::StatusOr<RunOptions> RunOptionsFromFlags();

}  // namespace lockstep
