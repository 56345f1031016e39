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
#include "models/lora/adapted_task.h"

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
  if (options.grow_vocabulary && !family.can_grow_vocabulary) others["grow_vocabulary"] = true;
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

absl::StatusOr<Found> Find(const std::string& model, std::string_view label = "--model") {
  if (const ModelFamily* family = FamilyOfPreset(model))
    return Found{family, {.config = family->presets.at(model)}};
  std::error_code ignored;
  if (std::filesystem::is_directory(model, ignored)) return FindInFolder(model);
  std::vector<std::string> presets;
  for (const auto& [type, family] : Families()) {
    if (!family.presets.empty()) presets.push_back(JoinKeys(family.presets));
  }
  const std::string neither =
      absl::StrCat(label, ": ", Quoted(model), " is neither a folder nor a preset (",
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

// Finds an adapter's base model, and makes sure that it has not changed.
absl::StatusOr<Found> FindBase(BaseModel& base, const std::string& moved_to) {
  std::string name = moved_to.empty() ? base.name : moved_to;
  if (moved_to.empty() && !base.commit.empty() && !Exists(name)) name += "@" + base.commit;
  if (name.empty()) return BadInput("it has no \"base_model_name_or_path\"");
  if (HoldsAdapter(name)) return BadInput(name, " is an adapter itself");
  ASSIGN_OR_RETURN(Found found, Find(name, base.name.empty() ? "--model" : "its base model"));
  if (!found.source.folder)
    return BadInput("LoRA needs a trained model, and ", name, " is an untrained preset");
  if (base.checksums.is_null()) {
    base.commit = HubCommitOf(name);
    base.name = base.commit.empty() ? std::filesystem::canonical(name).string()
                                    : name.substr(0, name.find('@'));
  }
  RETURN_IF_ERROR(base.Verify(*found.source.folder));
  return found;
}

// The folders that Lockstep writes have the model's config, tokenizer and settings. An adapter from
// PEFT takes those from its base model.
absl::StatusOr<Found> FindAdapter(const std::string& folder, const std::string& base_model,
                                  Adapter& adapter) {
  ASSIGN_OR_RETURN(adapter, Adapter::Read(folder));
  absl::StatusOr<Found> base = FindBase(adapter.base, base_model);
  if (!base.ok()) {
    return absl::Status(
        base.status().code(),
        absl::StrCat("the adapter ", folder, ": ", base.status().message(),
                     "\nIf its base model is elsewhere, name it with --base_model."));
  }
  if (!Exists(std::filesystem::path(folder) / kConfigFile)) return base;
  std::set<std::string> own;
  for (const auto& [name, tensor] : adapter.tensors) {
    if (!IsFactor(name)) own.insert(name);
  }
  FindWeightsIn(folder, base->source.folder.value(), own);
  return FindInFolder(folder);
}

absl::StatusOr<std::unique_ptr<Task>> CreateFound(const Found& found, const TaskOptions& options) {
  RETURN_IF_ERROR(RefuseOtherFlags(*found.family, options));
  if (options.grow_vocabulary && (options.new_vocabulary || !found.source.folder))
    return BadInput(
        "--grow_vocabulary adds to a trained model's vocabulary; with a preset or with "
        "--new_vocabulary, the vocabulary comes from the training text already");
  if (!found.source.folder) {
    ASSIGN_OR_RETURN(const Json config, Changed(found.source.config, options.model_options));
    return At(options.model, found.family->create({.config = config}, options));
  }
  if (!options.model_options.empty())
    return BadInput("--model_options changes a preset, not a model folder");
  return found.family->create(found.source, options);
}

absl::StatusOr<std::unique_ptr<Task>> CreateAdapted(const TaskOptions& options) {
  Adaptation adaptation{.options = options.lora,
                        .builds_on_open = options.new_vocabulary || options.grow_vocabulary};
  Adapter& adapter = adaptation.adapter;
  const bool is_stored = HoldsAdapter(options.model);
  if (is_stored && adaptation.builds_on_open)
    return BadInput(options.new_vocabulary ? "--new" : "--grow",
                    "_vocabulary cannot change an adapter; give the merged model as --model");
  ASSIGN_OR_RETURN(const Found found,
                   is_stored ? FindAdapter(options.model, options.lora.base_model, adapter)
                             : FindBase(adapter.base, options.model));
  if (is_stored) adaptation.adapter_folder = options.model;
  adaptation.whole_modules = found.family->whole_modules;
  ASSIGN_OR_RETURN(std::unique_ptr<Task> task, CreateFound(found, options));
  return WithAdapter(std::move(task), std::move(adaptation));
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

absl::StatusOr<const ModelFamily*> FamilyOf(const std::string& model,
                                            const std::string& base_model) {
  Adapter adapter;
  const bool needs_base =
      HoldsAdapter(model) && !Exists(std::filesystem::path(model) / kConfigFile);
  ASSIGN_OR_RETURN(const Found found,
                   needs_base ? FindAdapter(model, base_model, adapter) : Find(model));
  return found.family;
}

absl::StatusOr<const ModelFamily*> FamilyByConfig(const std::string& model) {
  if (FamilyOfPreset(model) != nullptr || Exists(model) || !IsHubName(model))
    return FamilyOf(model);
  ASSIGN_OR_RETURN(const HubModel hub,
                   HubModel::Open(model, HubOptions::FromEnvironment(), /*ask_hub=*/false));
  ASSIGN_OR_RETURN(const Found found, FindInFolder(hub.folder()));
  return found.family;
}

absl::StatusOr<std::unique_ptr<Task>> CreateTask(const TaskOptions& options) {
  if (HoldsAdapter(options.model)) return CreateAdapted(options);
  if (!options.lora.base_model.empty())
    return BadInput("--base_model is for an adapter, and ", options.model, " is none");
  if (options.lora.rank > 0) return CreateAdapted(options);
  const Json unset = ValuesOf(LoraOptions().Settings().settings);
  for (const Setting& setting : LoraOptions(options.lora).Settings().settings) {
    if (setting.field.value != unset[setting.name])
      return BadInput("--", setting.name, " needs --lora_rank, or an adapter as --model");
  }
  ASSIGN_OR_RETURN(const Found found, Find(options.model));
  return CreateFound(found, options);
}

absl::StatusOr<std::unique_ptr<Task>> CreateTrainedTask(const TaskOptions& options) {
  if (FamilyOfPreset(options.model) == nullptr) return CreateTask(options);
  return BadInput("--model=", options.model, " is an untrained preset; give a model folder");
}

}  // namespace lockstep
