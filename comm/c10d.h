// Communicators on c10d's backends.
#pragma once

#include <absl/status/statusor.h>

#include <chrono>
#include <memory>

#include "comm/communicator.h"
#include "comm/rendezvous.h"
#include "comm/watchdog.h"

namespace lockstep {

enum class Backend { kGloo, kNccl };

struct Connection {
  std::unique_ptr<Watchdog> watchdog;
  std::unique_ptr<Communicator> communicator;
};

// Meets the other ranks. `timeout` bounds the meeting, and is then the watchdog's.
absl::StatusOr<Connection> ConnectC10d(const Rendezvous& rendezvous, Backend backend,
                                       at::Device device, std::chrono::milliseconds timeout);

}  // namespace lockstep
