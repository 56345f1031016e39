// Communicators on c10d's backends.
#pragma once

#include <absl/status/statusor.h>

#include <chrono>
#include <memory>

#include "comm/communicator.h"
#include "comm/rendezvous.h"

namespace lockstep {

enum class Backend { kGloo, kNccl };

// Meets the other ranks. `timeout` bounds the meeting and then each collective.
absl::StatusOr<std::unique_ptr<Communicator>> ConnectC10d(const Rendezvous& rendezvous,
                                                          Backend backend, at::Device device,
                                                          std::chrono::milliseconds timeout);

}  // namespace lockstep
