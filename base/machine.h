// What this machine has.
#pragma once

#include <cstdint>
#include <initializer_list>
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

// The first of these environment variables that is set and not empty.
std::string Variable(std::initializer_list<const char*> names, std::string otherwise = "");

}  // namespace lockstep
