// The flags of `train` that decide its steps.
#pragma once

#include <absl/status/statusor.h>

#include "trainer/step/step_runner.h"

namespace lockstep {

absl::StatusOr<StepOptions> StepOptionsFromFlags();

}  // namespace lockstep
