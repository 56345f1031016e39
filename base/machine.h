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

// The memory that this process occupies, counting 1 / `sharers` of the shared memory it maps.
int64_t ResidentBytes(int sharers);

std::string ProcessorModel();

}  // namespace lockstep
