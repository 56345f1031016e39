// What this machine has.
#pragma once

#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

// Returns the cores that this process may run on.
std::vector<int> UsableCores();

// Returns how many cores this process can keep busy within the quota of its cgroups.
int64_t CountUsableCores();

// The tightest limits among the process's cgroups and their parents, in versions 1 and 2.
struct CgroupLimits {
  static CgroupLimits Read(const std::filesystem::path& root = "/");

  int64_t memory_bytes = INT64_MAX;
  int64_t cores = INT64_MAX;  // It is rounded up.
};

// Returns the free memory, within the limit of the process's cgroups.
int64_t AvailableMemoryBytes();

// Returns the memory that this process occupies. Shared memory counts as 1 / `sharers` of its size.
int64_t ResidentBytes(int sharers);

std::string ProcessorModel();
std::string HostName();

// Returns the first of these environment variables that is set and not empty.
std::string Variable(std::initializer_list<const char*> names, std::string otherwise = "");

// Puts the home folder in the place of a leading "~", as a shell does.
std::string WithHomeExpanded(std::string_view path);

// Returns a folder in Lockstep's cache, which need not exist yet. The path is empty if the
// environment names no cache.
std::filesystem::path CacheFolder(std::string_view name);

}  // namespace lockstep
