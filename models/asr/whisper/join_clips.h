// Joins short clips into windows, so that little work is spent on padding.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/random.h"

namespace lockstep {

// What a clip takes of a window, or what a window has room for.
struct Room {
  int64_t samples = 0;
  int64_t tokens = 0;
};

struct ClipToJoin {
  Room room;
  std::string language;  // All clips of a window have the same.
};

// The number of windows is the same in each epoch, and their clips are not. A window has fixed
// slots, and each epoch deals the clips anew among the slots of about their length. So any window
// of any epoch is known without looking at the others.
class ClipJoiner {
 public:
  // A clip that is too large to share a window gets one of its own.
  ClipJoiner(std::span<const ClipToJoin> clips, Room window);

  int64_t windows() const { return std::ssize(windows_); }

  // Returns a window's clips in their order. Over all windows, an epoch has each clip once.
  std::vector<int64_t> Clips(int64_t window, RandomKey epoch_key) const;

 private:
  struct Slot {
    int64_t group;
    int64_t place;
  };

  std::vector<std::vector<int64_t>> groups_;  // The clips of a group may take each other's slots.
  std::vector<std::vector<Slot>> windows_;
};

}  // namespace lockstep
