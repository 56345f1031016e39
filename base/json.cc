#include "base/json.h"

#include <absl/container/flat_hash_set.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_replace.h>

#include <vector>

#include "base/file.h"
#include "base/status.h"
#include "base/text/text.h"

namespace lockstep {
namespace {

constexpr int kMaxJsonDepth = 64;

// Checks a text's syntax and limits without building its value.
class Checker final : public nlohmann::json_sax<Json> {
 public:
  explicit Checker(size_t max_keys) : max_keys_(max_keys) {}

  const absl::Status& status() const { return status_; }

  bool null() override { return true; }
  bool boolean(bool) override { return true; }
  bool number_integer(int64_t) override { return true; }
  bool number_unsigned(uint64_t) override { return true; }
  bool number_float(double, const std::string&) override { return true; }
  bool string(std::string&) override { return true; }
  bool binary(binary_t&) override { return true; }
  bool start_object(size_t) override { return Enter(); }
  bool start_array(size_t) override { return Enter(); }
  bool end_object() override { return Leave(); }
  bool end_array() override { return Leave(); }

  bool key(std::string& name) override {
    if (!keys_.back().insert(name).second) return Fail("has the key ", Quoted(name), " twice");
    return keys_.back().size() <= max_keys_ || Fail("has an object of over ", max_keys_, " keys");
  }

  bool parse_error(size_t, const std::string&, const Json::exception& error) override {
    constexpr size_t kMaxBytes = 240;
    std::string_view message = error.what();
    message.remove_prefix(message.find("] ") + 2);
    // The caller may be at any line of a JSON Lines file.
    return Fail("not valid JSON: ", absl::StrReplaceAll(Printable(message.substr(0, kMaxBytes)),
                                                        {{"at line 1, ", "at "}}));
  }

 private:
  bool Enter() {
    keys_.emplace_back();
    return keys_.size() <= kMaxJsonDepth ||
           Fail("nested deeper than the limit of ", kMaxJsonDepth, " levels");
  }

  bool Leave() {
    keys_.pop_back();
    return true;
  }

  template <typename... Pieces>
  bool Fail(const Pieces&... pieces) {
    status_ = BadInput(pieces...);
    return false;
  }

  size_t max_keys_;
  absl::Status status_;
  std::vector<absl::flat_hash_set<std::string>> keys_;
};

std::string Dump(const Json& value, int indent) {
  return value.dump(indent, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace) + "\n";
}

absl::StatusOr<const Json*> Field(const Json& object, std::string_view key) {
  const auto field = object.find(key);
  if (field == object.end()) return BadInput("\"", key, "\" is missing");
  return &*field;
}

template <typename Parsed>
absl::StatusOr<Json> Parse(std::string_view text, size_t max_keys) {
  Checker checker(max_keys);
  if (!Json::sax_parse(text, &checker)) return checker.status();
  Json value = Parsed::parse(text);
  if (!value.is_object()) return BadInput("expected a JSON object, found ", value.type_name());
  return value;
}

}  // namespace

absl::StatusOr<Json> ParseJsonObject(std::string_view text) {
  // An ordered object looks up its keys one by one, also while it is parsed.
  return Parse<Json>(text, /*max_keys=*/50'000);
}

absl::StatusOr<Json> ParseLargeJsonObject(std::string_view text) {
  return Parse<nlohmann::json>(text, SIZE_MAX);
}

absl::StatusOr<Json> ReadJsonObject(const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path, 64 << 20));
  return At(path.string(), ParseJsonObject(text));
}

Json ValueOfText(const std::string& text) {
  const bool is_scalar = text.find_first_of("[{") == std::string::npos;
  Json value = is_scalar ? Json::parse(text, nullptr, /*allow_exceptions=*/false) : Json();
  return value.is_number() || value.is_boolean() ? value : Json(text);
}

std::string AsText(const Json& value) {
  return value.is_string() ? value.get<std::string>()
                           : value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string QuotedValue(const Json& value) { return Quoted(AsText(value)); }

std::string JsonLine(const Json& value) { return Dump(value, -1); }

absl::Status WriteJson(const std::filesystem::path& path, const Json& value) {
  return WriteFile(path, Dump(value, 2));
}

bool HasField(const Json& object, std::string_view key) {
  return object.contains(key) && !object[key].is_null();
}

absl::Status CheckNumber(std::string_view label, const Json& value, bool is_integer, double min,
                         double max) {
  const bool has_type = is_integer ? value.is_number_integer() : value.is_number();
  if (has_type && value.get<double>() >= min && value.get<double>() <= max) return absl::OkStatus();
  return BadInput(absl::StrFormat("%s must be %s from %.15g to %.15g, not %s", label,
                                  is_integer ? "an integer" : "a number", min, max,
                                  QuotedValue(value)));
}

absl::StatusOr<std::string> StringField(const Json& object, std::string_view key) {
  ASSIGN_OR_RETURN(const Json* field, Field(object, key));
  if (!field->is_string())
    return BadInput("\"", key, "\" must be a string, not ", field->type_name());
  return field->get<std::string>();
}

absl::StatusOr<int64_t> IntegerField(const Json& object, std::string_view key, int64_t min,
                                     int64_t max) {
  ASSIGN_OR_RETURN(const Json* field, Field(object, key));
  const bool fits =
      field->is_number_integer() && !(field->is_number_unsigned() && field->get<int64_t>() < 0);
  if (!fits || field->get<int64_t>() < min || field->get<int64_t>() > max) {
    return BadInput("\"", key, "\" must be an integer from ", min, " to ", max, ", not ",
                    QuotedValue(*field));
  }
  return field->get<int64_t>();
}

absl::StatusOr<double> NumberField(const Json& object, std::string_view key, double min,
                                   double max) {
  ASSIGN_OR_RETURN(const Json* field, Field(object, key));
  RETURN_IF_ERROR(
      CheckNumber(absl::StrCat("\"", key, "\""), *field, /*is_integer=*/false, min, max));
  return field->get<double>();
}

absl::StatusOr<bool> BooleanField(const Json& object, std::string_view key, bool absent) {
  if (!HasField(object, key)) return absent;
  if (object[key].is_boolean()) return object[key].get<bool>();
  return BadInput("\"", key, "\" must be true or false, not ", QuotedValue(object[key]));
}

absl::Status CheckFormatVersion(const Json& object, int64_t newest) {
  ASSIGN_OR_RETURN(const int64_t version, IntegerField(object, "format_version", 1, INT32_MAX));
  if (version <= newest) return absl::OkStatus();
  return absl::UnimplementedError(absl::StrCat(
      "format version ", version, " needs a newer Lockstep; this one reads up to ", newest));
}

absl::StatusOr<std::string> TextField(const Json& object, std::string_view key) {
  ASSIGN_OR_RETURN(const Json* field, Field(object, key));
  return field->is_number() ? field->dump() : StringField(object, key);
}

absl::StatusOr<std::vector<std::string>> TextsField(const Json& object, std::string_view key) {
  ASSIGN_OR_RETURN(const Json* field, Field(object, key));
  const auto is_text = [](const Json& value) { return value.is_string() || value.is_number(); };
  if (field->is_object() || field->empty() || !std::ranges::all_of(*field, is_text))
    return BadInput("\"", key, "\" must be a string or a list of strings, not ",
                    QuotedValue(*field));
  std::vector<std::string> texts;
  // A value that is no list iterates over itself.
  for (const Json& text : *field) texts.push_back(AsText(text));
  return texts;
}

}  // namespace lockstep
