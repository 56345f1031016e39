// The flags that `evaluate` and `train` share.
#pragma once

#include <absl/status/statusor.h>
#include <gflags/gflags.h>

#include "comm/job.h"

DECLARE_bool(skip_bad_records);

namespace lockstep {

absl::StatusOr<JobOptions> JobOptionsFromFlags();

}  // namespace lockstep
