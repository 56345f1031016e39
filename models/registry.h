// Finds the task for a preset's name or a model folder. A model family registers itself:
//
//   const bool registered = RegisterModelFamily({.model_type = ..., .presets = ..., .create =
//   ...});
#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "base/json.h"
#include "data/augmentation.h"
#include "data/vocabulary.h"
#include "models/task.h"

namespace lockstep {

struct SpeechOptions {
  // Of padded audio. It sets the memory that a rank needs, and is part of the recipe.
  double micro_batch_seconds = 24;
  VocabularyOptions vocabulary;  // For a preset; a model folder has its own.
  AugmentationOptions augmentation;
};

struct TaskOptions {
  std::string model;          // A preset or a folder.
  std::string model_options;  // Changes to a preset: "blocks=2,width=64".
  double dropout = 0.1;
  bool skip_bad_records = false;
  SpeechOptions speech;
};

struct ModelSource {
  Json config;
  std::optional<std::filesystem::path> folder;  // Absent for a preset.
};

struct ModelFamily {
  std::string model_type;  // As in config.json.
  std::map<std::string, Json> presets;
  std::function<absl::StatusOr<std::unique_ptr<Task>>(const ModelSource&, const TaskOptions&)>
      create;
};

// Call before main. Returns true.
bool RegisterModelFamily(ModelFamily family);

bool IsPreset(const std::string& model);

absl::StatusOr<std::unique_ptr<Task>> CreateTask(const TaskOptions& options);

}  // namespace lockstep
