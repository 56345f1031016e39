// The hashes by which the hub names files, in hexadecimal.
#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <string>
#include <string_view>

namespace lockstep {

std::string Sha256(std::string_view bytes);
absl::StatusOr<std::string> Sha256OfFile(const std::filesystem::path& path);
// Returns the name that git gives the file's contents.
absl::StatusOr<std::string> GitHashOfFile(const std::filesystem::path& path);

}  // namespace lockstep
