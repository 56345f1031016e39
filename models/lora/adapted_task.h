// Any task with LoRA: its network is frozen, and adapters train beside its linear layers.
#pragma once

#include <memory>

#include "models/lora/adapter.h"
#include "models/lora/lora_options.h"
#include "models/task.h"

namespace lockstep {

struct Adaptation {
  LoraOptions options;
  Adapter adapter;
  // If it is empty, the options describe a new adapter, and `adapter` gives the base model alone.
  std::string adapter_folder;
  std::vector<std::string> whole_modules;  // As ModelFamily::whole_modules.
  bool builds_on_open = false;             // The task makes its network when it opens a corpus.
};

// The result's Save writes the merged model with the adapter in a folder within it, and its
// SaveForResume writes the adapter alone. An adapter's folder also gets the model's other files.
absl::StatusOr<std::unique_ptr<Task>> WithAdapter(std::unique_ptr<Task> task,
                                                  Adaptation adaptation);

}  // namespace lockstep
