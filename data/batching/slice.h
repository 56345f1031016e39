// A part of a corpus, for one whose index is too large to hold at once.
#pragma once

#include <cstdint>

namespace lockstep {

// A slice holds every count-th record, so that a slice of a sorted corpus is still a fair sample.
struct Slice {
  int64_t index = 0;
  int64_t count = 1;
  bool already_checked = false;  // It was read before, so no check or warning is repeated.

  // `record` counts from 0 over the whole corpus, bad records included.
  bool Holds(int64_t record) const { return record % count == index; }
};

}  // namespace lockstep
