// What comes with a program, whether Bazel has built it or it lies in an unpacked archive.
#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <string>
#include <string_view>

namespace lockstep {

// Returns the path of a file that ships with the program, given its path in the repository.
absl::StatusOr<std::filesystem::path> ShippedFile(std::string_view name);

// Loads a shared library that ships with the program, given its path in the repository, and returns
// the address of its `symbol`. The library stays loaded.
absl::StatusOr<void*> LoadShippedModule(std::string_view name, const char* symbol);

// Rewrites the checkout's commands in `text` as this program's user would type them.
std::string AsTyped(std::string_view text);

}  // namespace lockstep
