// Memory that a thread's kernels use again and again, so that it stays in the cache.
#pragma once

#include <hwy/aligned_allocator.h>

#include <array>
#include <cstdint>

namespace lockstep::simd {

enum class Room {
  kPanels,
  kStrips,
  kTurned,
  kLeftPairs,
  kRightPairs,
  kWeights,
  kScores,
  kScoreGradients,
  kCount
};

// At least `size` floats of any value, until this thread next asks for the same room.
inline float* Scratch(Room room, int64_t size) {
  thread_local std::array<hwy::AlignedVector<float>, static_cast<int>(Room::kCount)> rooms;
  hwy::AlignedVector<float>& floats = rooms[static_cast<int>(room)];
  if (std::ssize(floats) < size) floats.resize(size);
  return floats.data();
}

}  // namespace lockstep::simd
