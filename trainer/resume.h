// What may change when a run resumes from a checkpoint.
#pragma once

#include <absl/status/statusor.h>

#include "trainer/run.h"

namespace lockstep {

// Returns the options with which the run goes on. They have the checkpoint's earlier lengths, and
// a further one if `options` make the run longer. Any other change of the recipe is refused.
absl::StatusOr<RunOptions> OptionsToResume(RunOptions options, const Checkpoint& checkpoint);

// Refuses corpora that differ from the checkpoint's. `identity` is that of RunInputs.
absl::Status CheckSameData(const RunOptions& options, const Json& identity,
                           const Checkpoint& checkpoint);

}  // namespace lockstep
