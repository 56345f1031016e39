#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <span>
#include <vector>

#include "base/json.h"
#include "comm/communicator.h"
#include "comm/teamwork.h"

namespace lockstep {

// Computes each piece on one rank, and gives every rank all results, exactly and in the pieces'
// order. A sum over them therefore does not depend on the number of ranks. It is a collective.
absl::StatusOr<std::vector<Json>> MapInOrder(
    Communicator& communicator, std::span<const int64_t> costs,
    absl::FunctionRef<absl::StatusOr<Json>(int64_t piece)> compute, Teamwork* teamwork = nullptr);

// Returns the pieces that MapInOrder will compute on this rank, in the order of its calls.
std::vector<int64_t> OwnPieces(const Communicator& communicator, std::span<const int64_t> costs);

}  // namespace lockstep
