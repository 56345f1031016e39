// The tokens that steer Whisper's decoder.
#pragma once

#include <map>

#include "data/tokenizers/tokenizer.h"

namespace lockstep {

struct SpecialTokens {
  // `frames` is the number of the encoder's outputs for a window.
  static absl::StatusOr<SpecialTokens> Find(const Tokenizer& tokenizer, int64_t frames,
                                            bool is_multilingual);

  // Takes a code such as "ru" or "pt-BR", or an English name, and returns the model's code.
  absl::StatusOr<std::string> LanguageCode(std::string_view name) const;

  // Returns the tokens between the start token and the text. Their number is the same for all
  // languages, and an empty `language` stands for any of them.
  Tokens Prefix(const std::string& language, bool translates, bool has_timestamps) const;

  // A timestamp names a frame of the encoder, or the end of the last.
  bool IsTimestamp(int token) const { return token >= first_timestamp && token <= last_timestamp; }
  Tokens WithoutTimestamps(Tokens tokens) const;

  int start;
  int end;
  int previous;  // It starts a prompt.
  int transcribe;
  int translate;
  int no_speech;
  int no_timestamps;
  int first_timestamp;
  int last_timestamp;
  std::map<std::string, int> languages;  // The keys are codes. A model for English alone has none.
};

}  // namespace lockstep
