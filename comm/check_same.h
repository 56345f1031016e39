#pragma once

#include "base/status.h"
#include "comm/communicator.h"

namespace lockstep {

// Fails on every rank unless all have the same `value`. It is a collective.
inline absl::Status CheckSame(Communicator& communicator, std::string_view what,
                              std::string_view value) {
  ASSIGN_OR_RETURN(const std::vector<std::string> values, communicator.AllGatherBytes(value));
  for (int rank = 1; rank < communicator.size(); ++rank) {
    if (values[rank] != values[0]) return BadInput("ranks 0 and ", rank, " differ in their ", what);
  }
  return absl::OkStatus();
}

}  // namespace lockstep
