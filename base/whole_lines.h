#pragma once

namespace lockstep {

// From now on std::cout and std::cerr write a line when it ends or is flushed, and never in pieces.
// Lines of up to 4,096 bytes from processes that share a terminal, pipe or file then stay whole.
void WriteWholeLines();

}  // namespace lockstep
