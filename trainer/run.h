// A whole run: from options to the files under its output folder.
#pragma once

#include <absl/status/status.h>

#include "trainer/run_options.h"

namespace lockstep {

// Checks the corpora, starts the ranks and trains, from the folder's latest checkpoint if it has
// one. A pause is no error.
absl::Status RunTraining(const RunOptions& options);

// Loads and batches one epoch without running the model, prints what it found, and writes nothing.
absl::Status DryRun(const RunOptions& options);

}  // namespace lockstep
