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

// Refuses anything but an object, a key that an object has twice, and over 64 levels of nesting.
absl::StatusOr<Json> ParseJsonObject(std::string_view text);
absl::StatusOr<Json> ReadJsonObject(const std::filesystem::path& path);

// The same for a vocabulary, whose objects may have any number of keys. Their order is lost.
// Iterate over such an object, since each lookup of a key goes through all of them.
absl::StatusOr<Json> ParseLargeJsonObject(std::string_view text);

// Returns the number or boolean that `text` spells, or else the text as a string.
Json ValueOfText(const std::string& text);

// Returns a string's own text, and any other value as JSON writes it.
std::string AsText(const Json& value);
// Returns the same in quotes, for a message.
std::string QuotedValue(const Json& value);

// Returns the value as one line of JSON Lines, with its ending.
std::string JsonLine(const Json& value);
absl::Status WriteJson(const std::filesystem::path& path, const Json& value);

// Says whether the key is present with a value other than null.
bool HasField(const Json& object, std::string_view key);

// Refuses a value that is not such a number. The error starts with `label`.
absl::Status CheckNumber(std::string_view label, const Json& value, bool is_integer, double min,
                         double max);

// These read a field of an object. An error names the key and what it should hold.
absl::StatusOr<std::string> StringField(const Json& object, std::string_view key);
absl::StatusOr<int64_t> IntegerField(const Json& object, std::string_view key, int64_t min,
                                     int64_t max);
absl::StatusOr<double> NumberField(const Json& object, std::string_view key, double min,
                                   double max);
absl::StatusOr<bool> BooleanField(const Json& object, std::string_view key, bool absent);
// Fails with kUnimplemented if the object's "format_version" is above `newest`.
absl::Status CheckFormatVersion(const Json& object, int64_t newest);
// Reads a string, or a number as JSON writes it.
absl::StatusOr<std::string> TextField(const Json& object, std::string_view key);
// Reads one such text, or a list of at least one.
absl::StatusOr<std::vector<std::string>> TextsField(const Json& object, std::string_view key);

}  // namespace lockstep
