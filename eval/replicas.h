// Every rank has its own copy of a task, with the same weights.
#pragma once

#include <absl/status/status.h>

#include "comm/communicator.h"
#include "models/task.h"

namespace lockstep {

// Gives the task its weights on this rank's device, and checks that all ranks have the same. It is
// a collective.
absl::Status InitializeTask(Task& task, RandomKey key, Communicator& communicator);

// Fails on every rank unless all have the same weights. It is a collective.
absl::Status CheckSameWeights(Task& task, Communicator& communicator);

}  // namespace lockstep
