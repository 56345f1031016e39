// JSON from files, with errors in place of exceptions.
#pragma once

#include <absl/status/statusor.h>
#include <nlohmann/json.hpp>

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace lockstep {

// Keeps keys in the order written, for files that people read.
using Json = nlohmann::ordered_json;

inline constexpr int kMaxJsonDepth = 64;

// Refuses anything but an object, a key that an object has twice, and deeper nesting.
absl::StatusOr<Json> ParseJsonObject(std::string_view text);
absl::StatusOr<Json> ReadJsonObject(const std::filesystem::path& path);

// One line with its ending, for JSON Lines.
std::string JsonLine(const Json& value);
absl::Status WriteJson(const std::filesystem::path& path, const Json& value);

// Fields of an object. The error names the key and what it should hold.
absl::StatusOr<std::string> StringField(const Json& object, std::string_view key);
absl::StatusOr<int64_t> IntegerField(const Json& object, std::string_view key, int64_t min,
                                     int64_t max);

}  // namespace lockstep
