// What a run tells its user before the first step and after the last.
#pragma once

#include "trainer/run_inputs.h"

namespace lockstep {

void PrintOpening(const RunOptions& options, const RunInputs& inputs,
                  const std::optional<Checkpoint>& checkpoint, const Communicator& communicator);

// Warns of ranks that will idle, and of too little memory or disk. It returns a few lines that say
// how much of those the run needs. It is a collective, in which rank 0 alone prints.
absl::StatusOr<std::string> CheckResources(const RunOptions& options, const RunInputs& inputs,
                                           Communicator& communicator);

// `average` has the dev scores of average/, if it was scored.
void PrintClosing(const RunOptions& options, const ModelSelection& selection,
                  const std::optional<std::string>& average);

}  // namespace lockstep
