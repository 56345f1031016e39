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
  std::string model_type;               // It is the value in config.json.
  std::map<std::string, Json> presets;  // Their keys are the names that --model takes.
  // These are fetched from the hub beside config.json and the weights, if the model has them.
  std::vector<std::string> hub_files;
  std::function<absl::StatusOr<std::unique_ptr<Task>>(const ModelSource&, const TaskOptions&)>
      create;
  SettingGroups settings;  // The family reads these flags. The flags of other families are refused.
  // Values for the flags of `train` that its user has not set, by name. Such a flag must not be one
  // whose value a folder stores. Those among `settings` also hold in `evaluate` and `predict`.
  Json defaults = Json::object();
  std::string demo;  // It names a folder in trainer/demo, or is empty.
  bool takes_new_vocabulary = false;
  // These modules train whole beside LoRA's adapters, unless the family has frozen them. They are
  // patterns, as in --lora_train_whole, and include all that a new vocabulary draws anew.
  std::vector<std::string> whole_modules = {};
  // It says that all that the family rounds on the CPU goes through our kernels, or is a single
  // operation of IEEE 754. docs/same-bits.md has the rules.
  bool has_portable_bits = false;
  // If the family can train on a reward, this is its default for --rl_reward.
  std::string usual_reward = {};
  bool can_grow_vocabulary = false;
};

// Returns the settings of an options struct, for ModelFamily::settings. They refer to an object
// that nothing reads.
template <typename Options>
auto SettingsOf() {
  static absl::NoDestructor<Options> options;
  return options->Settings();
}

// Call it before main. Returns true.
bool RegisterModelFamily(ModelFamily family);
std::set<std::string> RegisteredModelTypes();
SettingGroups SettingsOfAllFamilies();

// Each downloads a hub model that is not yet in the cache. An adapter has the family of its base
// model, which `base_model` may name as the flag of that name does.
absl::StatusOr<const ModelFamily*> FamilyOf(const std::string& model,
                                            const std::string& base_model = "");
absl::StatusOr<std::unique_ptr<Task>> CreateTask(const TaskOptions& options);
// It works as CreateTask does, but refuses a preset.
absl::StatusOr<std::unique_ptr<Task>> CreateTrainedTask(const TaskOptions& options);

// It finds the family of a preset, a folder or a hub name without downloading any weights.
absl::StatusOr<const ModelFamily*> FamilyByConfig(const std::string& model);

// Returns the commit that one of the functions above found for this name, or nothing if it is no
// hub name.
std::string HubCommitOf(const std::string& model);

}  // namespace lockstep
