// Who a rank is, and where it meets the others.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <optional>
#include <string>
#include <vector>

namespace lockstep {

inline constexpr int kMaxRanks = 65536;

struct Rendezvous {
  int rank = 0;
  int size = 1;
  int local_rank = 0;  // Among the ranks of this machine; it picks the GPU.
  // Rank 0's. With a loopback address, the whole job listens on loopback alone.
  std::string host = "127.0.0.1";
  int port = 0;
  // A socket that already listens on that port, for rank 0's store to take over; or -1.
  int listener = -1;
  // torchrun's agent serves the store, and keeps it across restarts.
  bool agent_serves_store = false;
  // Keeps apart jobs that happen on the same port, if their launcher names them.
  std::string job;
  // The variable that gave the rank.
  std::string source;
};

// Reads the variables of torchrun, Open MPI, PMI or Slurm, in that order; docs/clusters.md
// describes them. Returns nothing if none makes this process a rank, and an error if a set is
// partial.
absl::StatusOr<std::optional<Rendezvous>> RendezvousFromEnvironment(
    absl::FunctionRef<const char*(const char*)> get_variable);

// "rank 1", or "ranks 1, 2".
std::string NamedRanks(std::vector<int> ranks);

}  // namespace lockstep
