#include "base/setting.h"

#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include <algorithm>

namespace lockstep {

absl::Status Setting::CheckNumber(std::string_view label, const Json& given, bool is_integer,
                                  std::pair<double, double> range) {
  const bool has_type = is_integer ? given.is_number_integer() : given.is_number();
  if (has_type && given.get<double>() >= range.first && given.get<double>() <= range.second)
    return absl::OkStatus();
  return BadInput(absl::StrFormat("%s must be %s from %.15g to %.15g, not %s", label,
                                  is_integer ? "an integer" : "a number", range.first, range.second,
                                  QuotedValue(given)));
}

absl::Status Setting::CheckType(std::string_view label, const Json& given, bool is_boolean) {
  if (is_boolean ? given.is_boolean() : given.is_string()) return absl::OkStatus();
  return BadInput(label, " must be ", is_boolean ? "true or false" : "a string", ", not ",
                  QuotedValue(given));
}

absl::StatusOr<size_t> Setting::FindChoice(std::string_view label, const Json& given,
                                           const std::vector<Json>& names) {
  const auto found = std::ranges::find(names, given);
  if (found != names.end()) return found - names.begin();
  return BadInput(label, " is ", QuotedValue(given), "; choose one of ",
                  absl::StrJoin(names, ", ", [](auto* out, auto& name) { *out += AsText(name); }));
}

absl::Status SetFromKeys(const std::vector<Setting>& settings, const Json& object) {
  for (const Setting& setting : settings) {
    if (HasField(object, setting.name))
      RETURN_IF_ERROR(setting.set(absl::StrCat("\"", setting.name, "\""), object[setting.name]));
  }
  return absl::OkStatus();
}

absl::Status SetFromFlags(const SettingGroups& groups, const Json& object) {
  for (const SettingGroup& group : groups) {
    for (const Setting& setting : group.settings) {
      if (HasField(object, setting.name))
        RETURN_IF_ERROR(setting.set("--" + setting.name, object[setting.name]));
    }
  }
  return absl::OkStatus();
}

Json ValuesOf(const std::vector<Setting>& settings) {
  Json values = Json::object();
  for (const Setting& setting : settings) values[setting.name] = setting.value;
  return values;
}

}  // namespace lockstep
