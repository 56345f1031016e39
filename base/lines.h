// The one reader of users' text files.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/status.h>

#include <cstdint>
#include <filesystem>
#include <string_view>

namespace lockstep {

inline constexpr int64_t kMaxLineBytes = 16 << 20;

// Calls `visit` with each line that is not blank, as UTF-8 without its ending, and its number
// from 1. Reads UTF-8, and UTF-16 with a byte-order mark; lines end in LF, CRLF or CR. Stops at
// the first error, the file's or `visit`'s, and puts "path:line: " before it.
absl::Status ForEachLine(const std::filesystem::path& path,
                         absl::FunctionRef<absl::Status(std::string_view, int64_t)> visit);

}  // namespace lockstep
