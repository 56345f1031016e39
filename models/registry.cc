#include "models/registry.h"

#include <absl/base/no_destructor.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include "base/status.h"
#include "base/text.h"
#include "models/model_folder.h"

namespace lockstep {
namespace {

std::map<std::string, ModelFamily>& Families() {
  static absl::NoDestructor<std::map<std::string, ModelFamily>> families;
  return *families;
}

const ModelFamily* FamilyOfPreset(const std::string& model) {
  for (const auto& [type, family] : Families()) {
    if (family.presets.contains(model)) return &family;
  }
  return nullptr;
}

template <typename Map>
std::string JoinKeys(const Map& map) {
  return absl::StrJoin(map, ", ", [](std::string* out, const auto& entry) { *out += entry.first; });
}

absl::StatusOr<Json> Changed(Json config, std::string_view changes) {
  for (const std::string_view change : absl::StrSplit(changes, ',', absl::SkipEmpty())) {
    const std::pair<std::string, std::string> setting =
        absl::StrSplit(change, absl::MaxSplits('=', 1));
    if (!config.contains(setting.first)) {
      return BadInput("--model_options: unknown name ", Quoted(setting.first), "; choose among ",
                      JoinKeys(config.get_ref<Json::object_t&>()));
    }
    const Json value = Json::parse(setting.second, nullptr, /*allow_exceptions=*/false);
    config[setting.first] = value.is_number() || value.is_boolean() ? value : Json(setting.second);
  }
  return config;
}

}  // namespace

bool RegisterModelFamily(ModelFamily family) {
  const std::string type = family.model_type;
  CHECK(Families().emplace(type, std::move(family)).second) << type << " is registered twice";
  return true;
}

bool IsPreset(const std::string& model) { return FamilyOfPreset(model) != nullptr; }

absl::StatusOr<std::unique_ptr<Task>> CreateTask(const TaskOptions& options) {
  if (const ModelFamily* family = FamilyOfPreset(options.model)) {
    ASSIGN_OR_RETURN(const Json config,
                     Changed(family->presets.at(options.model), options.model_options));
    return At(options.model, family->create({.config = config}, options));
  }
  const std::filesystem::path folder = options.model;
  if (std::error_code ignored; !std::filesystem::is_directory(folder, ignored)) {
    std::vector<std::string> presets;
    for (const auto& [type, family] : Families()) presets.push_back(JoinKeys(family.presets));
    return BadInput("--model: ", Quoted(options.model), " is neither a folder nor a preset (",
                    absl::StrJoin(presets, ", "), ")");
  }
  if (!options.model_options.empty())
    return BadInput("--model_options changes a preset, not a model folder");
  const std::string path = folder / kConfigFile;
  ASSIGN_OR_RETURN(const Json config, ReadJsonObject(path));
  ASSIGN_OR_RETURN(const std::string type, At(path, StringField(config, "model_type")));
  if (!Families().contains(type)) {
    return BadInput(path, ": the model type ", Quoted(type), " is not among ",
                    JoinKeys(Families()));
  }
  return Families().at(type).create({.config = config, .folder = folder}, options);
}

}  // namespace lockstep
