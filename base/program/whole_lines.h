#pragma once

#include <absl/status/status.h>

namespace lockstep {

// From now on std::cout and std::cerr write a line when it ends or is flushed, and never in pieces.
// Lines of up to 4,096 bytes from processes that share a terminal, pipe or file then stay whole.
void WriteWholeLines();

// Flushes std::cout, and fails if some of it could not be written. It is no error that the reader
// has gone, by closing its pipe or its terminal.
absl::Status FinishOutput();

}  // namespace lockstep
