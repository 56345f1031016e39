#include "models/registry.h"

#include <absl/base/no_destructor.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <iostream>

#include "base/file.h"
#include "base/status.h"
#include "base/text/text.h"
#include "models/io/hub.h"
#include "models/io/model_folder.h"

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
    config[setting.first] = ValueOfText(setting.second);
  }
  return config;
}

absl::Status RefuseOtherFlags(const ModelFamily& family, const TaskOptions& options) {
  Json others = options.settings;
  if (options.new_vocabulary && !family.takes_new_vocabulary) others["new_vocabulary"] = true;
  for (const SettingGroup& group : family.settings) {
    for (const Setting& setting : group.settings) others.erase(setting.name);
  }
  if (others.empty()) return absl::OkStatus();
  return BadInput("--", others.begin().key(), " does nothing for a model of the type ",
                  family.model_type, "; --help groups the flags by model");
}

struct Found {
  const ModelFamily* family;
  ModelSource source;
};

absl::StatusOr<Found> FindInFolder(const std::filesystem::path& folder) {
  const std::string path = folder / kConfigFile;
  if (!Exists(path) && Exists(folder / "adapter_config.json")) {
    return BadInput(folder.string(),
                    " holds a PEFT adapter, not a model; in Python, call "
                    "merge_and_unload and then save_pretrained");
  }
  if (!Exists(path) && Exists(folder / "flags.txt"))
    return BadInput(folder.string(), " is a run's folder; its models are best/ and final/ in it");
  ASSIGN_OR_RETURN(const Json config, ReadJsonObject(path));
  ASSIGN_OR_RETURN(const std::string type, At(path, StringField(config, "model_type")));
  if (!Families().contains(type)) {
    return BadInput(path, ": the model type ", Quoted(type), " is not among ",
                    JoinKeys(Families()));
  }
  return Found{&Families().at(type), {config, folder}};
}

absl::Status FetchFiles(HubModel& hub, const ModelFamily& family) {
  const absl::StatusOr<std::set<std::string>> cached = WeightFiles(hub.folder());
  const bool has_weights = cached.ok() && std::ranges::all_of(*cached, [&](auto& file) {
                             return Exists(hub.folder() / file);
                           });
  if (has_weights) hub.DoWithoutHub();
  for (const std::string& file : family.hub_files) RETURN_IF_ERROR(hub.Fetch(file).status());
  ASSIGN_OR_RETURN(const bool whole, has_weights ? true : hub.Fetch(std::string(kWeightsFile)));
  if (whole) return absl::OkStatus();
  ASSIGN_OR_RETURN(const bool sharded, hub.Fetch(std::string(kWeightsIndexFile)));
  if (!sharded)
    return BadInput("has no ", kWeightsFile, ", or offline, none in the cache. ", kHowToConvert);
  ASSIGN_OR_RETURN(const std::set<std::string> shards, WeightFiles(hub.folder()));
  for (const std::string& shard : shards) RETURN_IF_ERROR(hub.Fetch(shard).status());
  return absl::OkStatus();
}

std::map<std::string, std::string>& HubCommits() {
  static absl::NoDestructor<std::map<std::string, std::string>> by_name;
  return *by_name;
}

absl::StatusOr<Found> FindOnHub(const std::string& model, HubModel& hub) {
  // Before the weights, which another architecture would not need.
  ASSIGN_OR_RETURN(Found found, FindInFolder(hub.folder()));
  RETURN_IF_ERROR(At(model, FetchFiles(hub, *found.family)));
  hub.Remember().IgnoreError();  // A read-only cache still serves this commit.
  if (std::exchange(HubCommits()[model], hub.commit()) != hub.commit())
    std::cerr << absl::StrCat("note: ", model, " is the commit ", hub.commit(), "\n");
  return found;
}

absl::StatusOr<Found> Find(const std::string& model) {
  if (const ModelFamily* family = FamilyOfPreset(model))
    return Found{family, {.config = family->presets.at(model)}};
  std::error_code ignored;
  if (std::filesystem::is_directory(model, ignored)) return FindInFolder(model);
  std::vector<std::string> presets;
  for (const auto& [type, family] : Families()) {
    if (!family.presets.empty()) presets.push_back(JoinKeys(family.presets));
  }
  const std::string neither =
      absl::StrCat("--model: ", Quoted(model), " is neither a folder nor a preset (",
                   absl::StrJoin(presets, ", "), ")");
  if (!IsHubName(model) || Exists(model)) return BadInput(neither);
  const auto open = [&](bool ask_hub) {
    return At(neither + ", and as a hub name",
              HubModel::Open(model, HubOptions::FromEnvironment(), ask_hub));
  };
  ASSIGN_OR_RETURN(HubModel cached, open(/*ask_hub=*/false));
  absl::StatusOr<Found> found = FindOnHub(model, cached);
  if (!absl::IsInvalidArgument(found.status()) || cached.has_asked_hub()) return found;
  // A later commit may have what this one lacks, as when its weights were converted.
  absl::StatusOr<HubModel> latest = open(/*ask_hub=*/true);
  return latest.ok() && latest->commit() != cached.commit() ? FindOnHub(model, *latest) : found;
}

}  // namespace

bool RegisterModelFamily(ModelFamily family) {
  const std::string type = family.model_type;
  CHECK(Families().emplace(type, std::move(family)).second) << type << " is registered twice";
  return true;
}

std::set<std::string> RegisteredModelTypes() {
  std::set<std::string> types;
  for (const auto& [type, family] : Families()) types.insert(type);
  return types;
}

SettingGroups SettingsOfAllFamilies() {
  SettingGroups groups;
  for (const auto& [type, family] : Families())
    std::ranges::copy(family.settings, std::back_inserter(groups));
  return groups;
}

std::string HubCommitOf(const std::string& model) {
  return HubCommits().contains(model) ? HubCommits()[model] : "";
}

absl::StatusOr<const ModelFamily*> FamilyOf(const std::string& model) {
  ASSIGN_OR_RETURN(const Found found, Find(model));
  return found.family;
}

absl::StatusOr<std::unique_ptr<Task>> CreateTask(const TaskOptions& options) {
  ASSIGN_OR_RETURN(const Found found, Find(options.model));
  RETURN_IF_ERROR(RefuseOtherFlags(*found.family, options));
  if (!found.source.folder) {
    ASSIGN_OR_RETURN(const Json config, Changed(found.source.config, options.model_options));
    return At(options.model, found.family->create({.config = config}, options));
  }
  if (!options.model_options.empty())
    return BadInput("--model_options changes a preset, not a model folder");
  return found.family->create(found.source, options);
}

absl::StatusOr<std::unique_ptr<Task>> CreateTrainedTask(const TaskOptions& options) {
  if (FamilyOfPreset(options.model) == nullptr) return CreateTask(options);
  return BadInput("--model=", options.model, " is an untrained preset; give a model folder");
}

}  // namespace lockstep
