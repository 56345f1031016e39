// Communicators on c10d's backends.
#pragma once

#include <absl/status/statusor.h>

#include <memory>

#include "comm/backends/meeting.h"
#include "comm/communicator.h"

namespace lockstep {

absl::StatusOr<std::unique_ptr<Communicator>> MakeGlooCommunicator(const Meeting& meeting,
                                                                   const Rendezvous& rendezvous,
                                                                   at::Device device);

absl::StatusOr<std::unique_ptr<Communicator>> MakeNcclCommunicator(const Meeting& meeting,
                                                                   const Rendezvous& rendezvous,
                                                                   at::Device device);

}  // namespace lockstep
