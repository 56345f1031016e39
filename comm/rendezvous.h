// Who a rank is, and where it meets the others.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <chrono>
#include <optional>
#include <string>

#include "base/file.h"

namespace lockstep {

inline constexpr int kMaxRanks = 65536;

struct Rendezvous {
  int rank = 0;
  int size = 1;
  int local_rank = 0;  // Among the ranks of this machine; it picks the GPU.
  std::string host = "127.0.0.1";
  int port = 0;
  // A socket that already listens on that port, for rank 0's store to take over; or -1.
  int listener = -1;
  // torchrun's agent serves the store, and keeps it across restarts.
  bool agent_serves_store = false;
  std::string attempt = "0";

  // Whether the job is on one machine by its address, and so listens on loopback alone.
  bool IsLoopback() const;
};

// Reads RANK, WORLD_SIZE, MASTER_ADDR, MASTER_PORT and, if set, LOCAL_RANK. Returns nothing if
// none of the four is set, and an error if only some are.
absl::StatusOr<std::optional<Rendezvous>> RendezvousFromEnvironment(
    absl::FunctionRef<const char*(const char*)> get_variable);

struct Listener {
  Descriptor socket;
  int port;
};

// Listens on a loopback address. With port 0 the system picks a free one.
absl::StatusOr<Listener> ListenOnLoopback(const std::string& host, int port);

// Listens on a free port of every interface.
absl::StatusOr<Listener> ListenEverywhere();

absl::StatusOr<Descriptor> Connect(const std::string& host, const std::string& port,
                                   std::chrono::milliseconds timeout);

}  // namespace lockstep
