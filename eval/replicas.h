// Every rank has its own copy of a task, with the same weights.
#pragma once

#include <absl/crc/crc32c.h>
#include <absl/status/status.h>

#include "comm/communicator.h"
#include "comm/teamwork.h"
#include "models/task.h"

namespace lockstep {

// Gives the task its weights on this rank's device, and checks that all ranks have the same. It is
// a collective.
absl::Status InitializeTask(Task& task, RandomKey key, Communicator& communicator,
                            Teamwork* teamwork = nullptr);

// Fails on every rank unless all have the same weights, apart from those that are sharded. It is a
// collective.
absl::Status CheckSameWeights(const torch::nn::Module& module, Communicator& communicator);

// Returns the checksum with the tensor's bytes added.
absl::crc32c_t ExtendChecksum(absl::crc32c_t checksum, const at::Tensor& tensor);

}  // namespace lockstep
