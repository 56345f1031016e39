// The options of the speech task.
#pragma once

#include "data/corpora/speech_corpus.h"
#include "data/tokenizers/vocabulary.h"
#include "models/task_options.h"

namespace lockstep {

inline constexpr const char* kStoredSettingsTitle =
    "Text and decoding (auto: as the model has stored it)";

// All recognizers have these two flags.
Setting NormalizeTextSetting(TextRules& rules);
Setting ScoreNormalizationSetting(std::optional<TextRules>& rules);

enum class Search { kCtcGreedy, kCtcPrefixBeam, kAttention, kAttentionRescoring };

// How a recognizer reads text, weighs its losses and decodes. A model folder stores this.
struct SpeechSettings {
  bool has_decoder = false;
  TextRules text_rules;
  std::optional<TextRules> score_rules;
  Search search = has_decoder ? Search::kAttentionRescoring : Search::kCtcGreedy;
  int64_t num_beams = 10;
  // These three count only with an attention decoder.
  double ctc_weight = 0.3;
  bool attention_per_utterance = false;
  double decoding_ctc_weight = 0.3;

  SettingGroup Settings();

  // Call it after the fields were set from `given`. It lets the search follow the other values in
  // `given`, unless that names one, and it refuses what needs a missing decoder.
  absl::Status Settle(const Json& given);

  Json ToJson() const;
  // Returns the settings that the search uses.
  Json Decoding() const;
};

// The options that a folder does not store.
struct SpeechOptions {
  double micro_batch_seconds = 24;
  double eval_batch_seconds = 30;
  VocabularyOptions vocabulary;
  std::vector<double> speeds = {0.9, 1.0, 1.1};
  int64_t nbest = 0;
  double window_seconds = 30;
  SpeechSources sources;

  SettingGroups Settings();
  // Returns those of the settings that a recognizer without CTC has too.
  SettingGroups SettingsOfAudio();

  double BatchSeconds(bool trains) const {
    return trains ? micro_batch_seconds : eval_batch_seconds;
  }
  // Returns how corpora are read, for the caller to add what its model needs.
  SpeechCorpusOptions Reading(const TaskOptions& task) const;
};

}  // namespace lockstep
