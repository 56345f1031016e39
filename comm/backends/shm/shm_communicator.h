// The communicator of CPU ranks on one machine.
#pragma once

#include <absl/status/statusor.h>

#include <memory>

#include "comm/communicator.h"

namespace lockstep {

// A collective of `ranks`, which it needs no longer when it returns. Each rank expects to Allocate
// up to `buffer_bytes`. All ranks get the same error: kFailedPrecondition if they are not on one
// machine, and kResourceExhausted if it will not give them that much shared memory.
absl::StatusOr<std::unique_ptr<Communicator>> MakeShmCommunicator(Communicator& ranks,
                                                                  int64_t buffer_bytes);

}  // namespace lockstep
