// The ranks' side of the benchmarks.
#pragma once

#include "comm/communicator.h"

namespace lockstep {

// Rank 0 reads requests from standard input, one JSON object a line, until that ends. All ranks
// carry each out and check the result, and rank 0 prints "seconds", "bytes" and "ranks" in a line.
absl::Status ServeMeasurements(Communicator& communicator);

}  // namespace lockstep
