// How a summarizer reads and writes text. A model folder stores this, so that training, `evaluate`,
// `predict` and transformers all decode alike.
#pragma once

#include <absl/status/statusor.h>

#include <string>

#include "base/json.h"
#include "models/search/generation.h"
#include "models/task_options.h"

namespace lockstep {

inline constexpr std::string_view kGenerationConfigFile = "generation_config.json";

struct SummarySettings {
  std::string prefix;  // Goes before each source, with a space.
  // Both count the end token.
  int64_t max_source_tokens = 512;
  int64_t max_target_tokens = 128;
  GenerationOptions generation;

  // The model's own settings under `overrides`, whose keys are the flags' names.
  static absl::StatusOr<SummarySettings> Resolve(const ModelSource& source, const Json& overrides);

  // Adds the settings for reading to a config.json.
  void AddTo(Json& config) const;
  // What `transformers` needs to decode alike, but for the special tokens.
  Json Decoding() const;
  // The contents of generation_config.json.
  Json GenerationConfig() const;
};

}  // namespace lockstep
