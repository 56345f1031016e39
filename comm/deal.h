// Spreads pieces of work over the ranks.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace lockstep {

// Returns the indices of the pieces that go to `rank`, in ascending order. The costliest piece is
// dealt first, and each goes to the rank with the least work so far. Every piece goes to exactly
// one rank, and a rank may get none.
std::vector<int64_t> Deal(std::span<const int64_t> costs, int rank, int ranks);

}  // namespace lockstep
