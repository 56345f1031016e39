// How a rank's tensors use the heap. Linking this replaces LibTorch's CPU allocator.
#pragma once

namespace lockstep {

// Freed tensors stay in the heap, so that the next step takes no page faults for them.
void KeepFreedMemory();

}  // namespace lockstep
