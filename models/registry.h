// Finds the task for a preset, a model folder or a hub name. Each model family registers itself.
#pragma once

#include <absl/base/no_destructor.h>
#include <absl/status/statusor.h>

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "models/task.h"
#include "models/task_options.h"

namespace lockstep {

struct ModelFamily {
  std::string model_type;               // As in config.json.
  std::map<std::string, Json> presets;  // By the name that --model takes.
  // What to fetch from the hub, where a model has it, beside config.json and the weights.
  std::vector<std::string> hub_files;
  std::function<absl::StatusOr<std::unique_ptr<Task>>(const ModelSource&, const TaskOptions&)>
      create;
  SettingGroups settings;  // The flags that it reads. Those of other families are refused.
  // Values for the flags of `train` that its user has not set, by name. Such a flag must not be one
  // whose value a folder stores.
  Json defaults = Json::object();
  std::string demo;  // A folder in trainer/demo, or none.
  bool takes_new_vocabulary = false;
};

// Returns the settings of an options struct, for ModelFamily::settings. They refer to an object
// that nothing reads.
template <typename Options>
auto SettingsOf() {
  static absl::NoDestructor<Options> options;
  return options->Settings();
}

// Call before main. Returns true.
bool RegisterModelFamily(ModelFamily family);
std::set<std::string> RegisteredModelTypes();
SettingGroups SettingsOfAllFamilies();

// Each downloads a hub model that is not yet in the cache.
absl::StatusOr<const ModelFamily*> FamilyOf(const std::string& model);
absl::StatusOr<std::unique_ptr<Task>> CreateTask(const TaskOptions& options);
// Refuses a preset.
absl::StatusOr<std::unique_ptr<Task>> CreateTrainedTask(const TaskOptions& options);

// The commit for which the name stood in the last of those calls, or nothing if it is no hub name.
std::string HubCommitOf(const std::string& model);

}  // namespace lockstep
