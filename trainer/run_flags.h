// The flags of `train`.
#pragma once

#include <absl/status/statusor.h>

#include "trainer/run.h"

namespace lockstep {

// Call it before the flags are set. Further calls do nothing.
void DeclareRunFlags();

// Checks every value.
absl::StatusOr<RunOptions> RunOptionsFromFlags();

// Says whether a run's flags.txt has the present recipe and corpora.
bool DescribesThisRun(std::string_view flagfile);

}  // namespace lockstep
