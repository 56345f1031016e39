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
  int local_rank = 0;  // The rank's number on this machine. It picks the GPU.
  // The address of rank 0. With a loopback address, the whole job listens on loopback alone.
  std::string host = "127.0.0.1";
  int port = 0;
  // If it is not -1, this socket already listens on that port, and rank 0's store takes it over.
  int listener = -1;
  // torchrun's agent serves the store, and keeps it across restarts.
  bool agent_serves_store = false;
  // The launcher's name for the job keeps apart jobs that happen to use the same port.
  std::string job;
  // The variable that gave the rank.
  std::string source;
};

// Reads the variables of torchrun, Open MPI, PMI or Slurm, in that order; docs/clusters.md
// describes them. Returns nothing if none makes this process a rank, and an error if a set is
// partial.
absl::StatusOr<std::optional<Rendezvous>> RendezvousFromEnvironment(
    absl::FunctionRef<const char*(const char*)> get_variable);

// Returns text such as "rank 1" or "ranks 1, 2".
std::string NamedRanks(std::vector<int> ranks);

}  // namespace lockstep
