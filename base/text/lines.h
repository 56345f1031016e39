// The one reader of users' text files.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

inline constexpr int64_t kMaxLineBytes = 16 << 20;

inline constexpr std::string_view kStandardInput = "-";

struct LineOptions {
  bool blank_lines = false;  // If it is set, blank lines are visited too.
  // A line's place has a meaning, so where a file has LFs, a stray CR within a line ends nothing.
  bool aligned = false;
  int64_t max_line_bytes = kMaxLineBytes;
};

// Calls `visit` with each line, as UTF-8 without its ending, and its number from 1. Reads UTF-8,
// and UTF-16 or UTF-32 with a byte-order mark, plain or gzipped; lines end in LF, CRLF or CR. Stops
// at the first error, the file's or `visit`'s, and puts "path:line: " before it.
absl::Status ForEachLine(const std::filesystem::path& path,
                         absl::FunctionRef<absl::Status(std::string_view, int64_t)> visit,
                         const LineOptions& options = {});

// Reads the file as aligned lines, and keeps the blank lines.
absl::StatusOr<std::vector<std::string>> ReadLines(const std::filesystem::path& path,
                                                   int64_t max_line_bytes = kMaxLineBytes);

// Checks that two files' lines pair up, after dropping spare blank lines from the end of either.
absl::Status AlignLines(const std::filesystem::path& first_path, std::vector<std::string>& first,
                        const std::filesystem::path& second_path, std::vector<std::string>& second);

// Returns the error for two files whose lines do not pair up.
absl::Status UnevenLines(const std::filesystem::path& first_path, int64_t first_lines,
                         const std::filesystem::path& second_path, int64_t second_lines);

}  // namespace lockstep
