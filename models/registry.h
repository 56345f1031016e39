// Finds the task for a preset, a model folder or a hub name. Each model family registers itself.
#pragma once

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
  std::set<std::string> topics;  // Of the flags that it reads. Those of other topics are refused.
  std::string demo;              // A folder in trainer/demo, or none.
};

// Call before main. Returns true.
bool RegisterModelFamily(ModelFamily family);
std::set<std::string> RegisteredModelTypes();

// Each downloads a hub model that is not yet in the cache.
absl::StatusOr<const ModelFamily*> FamilyOf(const std::string& model);
absl::StatusOr<std::unique_ptr<Task>> CreateTask(const TaskOptions& options);
// Refuses a preset.
absl::StatusOr<std::unique_ptr<Task>> CreateTrainedTask(const TaskOptions& options);

// The commit for which the name stood in the last of those calls, or nothing if it is no hub name.
std::string HubCommitOf(const std::string& model);

}  // namespace lockstep
