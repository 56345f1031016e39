// A SharedMap for tests on one rank.
#pragma once

#include "base/testing/status_matchers.h"
#include "models/task.h"

namespace lockstep {

inline absl::StatusOr<std::vector<Json>> MapHere(
    int64_t pieces, absl::FunctionRef<absl::StatusOr<Json>(int64_t)> compute) {
  std::vector<Json> results(pieces);
  for (int64_t piece = 0; piece < pieces; ++piece) results[piece] = Must(compute(piece));
  return results;
}

}  // namespace lockstep
