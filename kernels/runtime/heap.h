// How a rank's tensors use the heap. Linking this replaces LibTorch's CPU allocator.
#pragma once

#include <cstdint>

namespace lockstep {

// Freed tensors stay in the heap, so that the next step takes no page faults for them.
void KeepFreedMemory();

// Returns what this process has allocated and not freed, up to 4 GiB. Unlike the resident memory,
// it leaves out what is kept for later.
int64_t HeapBytes();

}  // namespace lockstep
