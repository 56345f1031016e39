#include "base/setting.h"

namespace lockstep {

BoundField::BoundField(bool& variable)
    : BoundField(OneOf(variable, {{true, true}, {false, false}})) {}

BoundField::BoundField(std::string& variable)
    : BoundField(ParsedBy(variable, variable, std::identity())) {}

BoundField::BoundField(std::filesystem::path& variable)
    : BoundField(ParsedBy(variable, variable, std::identity())) {}

absl::Status SetFromKeys(const std::vector<Setting>& settings, const Json& object) {
  for (const Setting& setting : settings) {
    if (HasField(object, setting.name))
      RETURN_IF_ERROR(
          setting.field.set(absl::StrCat("\"", setting.name, "\""), object[setting.name]));
  }
  return absl::OkStatus();
}

absl::Status SetFromFlags(const SettingGroups& groups, const Json& object) {
  for (const SettingGroup& group : groups) {
    for (const Setting& setting : group.settings) {
      if (HasField(object, setting.name))
        RETURN_IF_ERROR(setting.field.set("--" + setting.name, object[setting.name]));
    }
  }
  return absl::OkStatus();
}

Json ValuesOf(const std::vector<Setting>& settings) {
  Json values = Json::object();
  for (const Setting& setting : settings) values[setting.name] = setting.field.value;
  return values;
}

}  // namespace lockstep
