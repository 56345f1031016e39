// What this machine has.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace lockstep {

// The cores that this process may run on.
std::vector<int> UsableCores();

// Free memory, within the limit of the process's container.
int64_t AvailableMemoryBytes();

// The memory that this process occupies, with its share of what others use too (PSS).
int64_t ResidentBytes();

std::string ProcessorModel();

}  // namespace lockstep
