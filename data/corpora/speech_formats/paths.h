// From the path that a corpus states to a file on this machine.
#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <string>
#include <string_view>

namespace lockstep {

// Looks for a relative path beside `manifest`, or in `subfolder` there; then from `data_root`, and
// from the working folder. A first part like $name or {name} stands for one of those.
absl::StatusOr<std::string> FindStatedFile(std::string_view stated,
                                           const std::filesystem::path& manifest,
                                           const std::filesystem::path& data_root,
                                           std::string_view subfolder = "");

}  // namespace lockstep
