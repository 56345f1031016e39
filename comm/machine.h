// What this machine has.
#pragma once

#include <cstdint>
#include <string>

namespace lockstep {

// The cores that this process may run on.
int UsableCores();

// Free memory, within the limit of the process's container.
int64_t AvailableMemoryBytes();

// The memory that this process occupies.
int64_t ResidentBytes();

std::string ProcessorModel();

}  // namespace lockstep
