// What a collective does, in plain types.
#pragma once

#include <chrono>

namespace lockstep {

// All collectives work in place. A tensor is cut into as many equal parts as there are ranks.
enum class CollectiveKind {
  kAllReduce,  // Every rank gets the combination of all tensors, with the same bits.
  // Rank r gets the combination in part r. Each other part stays as it was, or gets its combination
  // too.
  kReduceScatter,
  kAllGather,  // Every rank gets part r of rank r, for each r.
  kBroadcast,  // Every rank gets the root's tensor.
  kBarrier,    // Ends on no rank before all have started it. It has no tensor.
  kAllToAll,   // Rank r gets in part p what rank p had in part r.
};

// Integer sums wrap. The order of a floating-point sum, and the least or greatest of values among
// which is a NaN, depend on the backend.
enum class Combine { kSum, kMin, kMax };

struct Operation {
  CollectiveKind kind;
  Combine combine = Combine::kSum;
  int root = 0;

  bool Reduces() const {
    return kind == CollectiveKind::kAllReduce || kind == CollectiveKind::kReduceScatter;
  }
  bool HasParts() const {
    return kind == CollectiveKind::kReduceScatter || kind == CollectiveKind::kAllGather ||
           kind == CollectiveKind::kAllToAll;
  }
  bool operator==(const Operation&) const = default;
};

using Deadline = std::chrono::steady_clock::time_point;
inline constexpr Deadline kNoDeadline = Deadline::max();

}  // namespace lockstep
