// All that a Whisper folder and the flags say, apart from the layers and their weights.
#pragma once

#include "data/features/augmentation.h"
#include "models/asr/speech_settings.h"
#include "models/asr/whisper/special_tokens.h"

namespace lockstep {

// The encoder has an output for so many samples, which is 20 ms.
inline constexpr int64_t kWhisperFrameSamples = 2 * kFrameShift;
inline constexpr double kWhisperFrameSeconds =
    static_cast<double>(kWhisperFrameSamples) / kFeatureSampleRate;

// The defaults are those of transformers' config.json.
struct WhisperSizes {
  int64_t mel_bins = 80;
  int64_t frames = 1500;     // The encoder has so many outputs for a window.
  int64_t max_tokens = 448;  // This limit counts the start token, the prefix and the end token.
  int64_t vocab_size = 51865;

  int64_t samples() const { return frames * kWhisperFrameSamples; }
  double seconds() const { return static_cast<double>(samples()) / kFeatureSampleRate; }
};

// The options that a folder does not store.
struct WhisperOptions {
  SpeechOptions speech;
  AugmentationOptions masks;
  bool join_clips = true;
  bool fallback = true;
  std::string prompt;

  SettingGroups Settings();
};

struct WhisperSettings {
  // Reads the folder, and then the flags.
  static absl::StatusOr<WhisperSettings> Resolve(const ModelSource& source, const Json& stored,
                                                 const Json& flags);

  // Returns the settings that a folder stores.
  SettingGroup Settings();
  // Returns the settings that decide the texts.
  Json Decoding() const;

  // Adds to the config that the caller writes, and writes all other files but the weights.
  absl::Status Save(const std::filesystem::path& folder, Json& config, Json& stored) const;

  // Returns the tokens of a transcript, as Whisper was pretrained to write it.
  Tokens Encode(std::string_view text) const;
  // Returns the most tokens that a transcript may have.
  int64_t MaxTextTokens() const { return sizes.max_tokens - 2 - std::ssize(Prefix("", false)); }
  Tokens Prefix(const std::string& code, bool has_timestamps) const {
    return tokens.Prefix(code, translates, has_timestamps);
  }

  TextRules text_rules;
  std::optional<TextRules> score_rules;
  std::string language;  // It is a code, or empty if each clip has its own.
  bool translates = false;
  bool timestamps = true;  // The model can write them.
  int64_t num_beams = 1;

  WhisperOptions options;
  WhisperSizes sizes;
  std::shared_ptr<const Tokenizer> tokenizer;
  SpecialTokens tokens{};
  Tokens prompt;                          // It starts with its own special token, or is empty.
  std::vector<int64_t> suppressed;        // Decoding never writes these tokens.
  std::vector<int64_t> suppressed_first;  // It does not start with these.
  int64_t max_first_timestamp = 50;
  // These are the blocks and heads of the decoder that follow the speech.
  std::vector<std::array<int64_t, 2>> alignment_heads;
  FileContents side_files;  // They are passed on unchanged.
};

}  // namespace lockstep
