// What this machine has.
#pragma once

#include <cstdint>
#include <string>

namespace lockstep {

// The cores that this process may run on.
int UsableCores();

// Free memory, within the limit of the process's container.
int64_t AvailableMemoryBytes();

std::string ProcessorModel();

}  // namespace lockstep
