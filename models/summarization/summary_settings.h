// The options of the summarization task.
#pragma once

#include "data/records/field_names.h"
#include "models/search/generation.h"
#include "models/summarization/prompt.h"
#include "models/summarization/summarizer.h"

namespace lockstep {

inline constexpr std::string_view kGenerationConfigFile = "generation_config.json";

// How a summarizer reads and writes text. A model folder stores this, so that training, `evaluate`,
// `predict` and transformers all decode alike.
struct SummarySettings {
  std::string prefix;
  // Both limits count the special tokens.
  int64_t max_source_tokens = 512;
  int64_t max_target_tokens = 128;
  GenerationOptions generation;
  SummarizerTraits traits{};
  std::optional<Prompt> prompt = std::nullopt;  // Only a decoder-only model has one.

  SettingGroup Settings();

  // Returns the model's own settings, with the values of `flags` over them.
  static absl::StatusOr<SummarySettings> Resolve(const ModelSource& source,
                                                 const SummarizerTraits& traits, const Json& flags);

  // Takes the end token from the chat format, if there is one, and checks that the tokenizer fits.
  absl::Status Adopt(const Tokenizer& tokenizer);
  Frame SourceFrame(const Tokenizer& tokenizer) const;
  Frame TargetFrame() const;

  // Adds the settings for reading to a config.json.
  void AddTo(Json& config) const;
  // Returns the settings that decide the generated text.
  Json Decoding() const;
  // Returns the contents of generation_config.json.
  Json GenerationConfig() const;
};

// The options that a folder does not store.
struct SummaryOptions {
  int64_t micro_batch_tokens = 2048;
  int64_t eval_batch_tokens = 8192;
  bool each_line = false;
  bool sample = false;
  uint64_t seed = 0;
  double temperature = 1;
  FieldNames fields;

  SettingGroups Settings();
};

}  // namespace lockstep
