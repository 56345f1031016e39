// Text normalisation for transcripts. A recognizer is trained and scored under one set of rules.
#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <string_view>

namespace lockstep {

struct TextRules {
  bool nfkc = false;  // Full-width forms, ligatures and the like become plain characters.
  bool lower = false;
  bool upper = false;
  bool no_punctuation = false;  // But for an apostrophe in a word, and a mark between digits.
  bool cjk = false;  // Chinese and Japanese lose their spaces, and each character counts as a word.

  bool turkish = false;  // In `lower` and `upper`, I pairs with ı, and İ with i.
  // They map each character alone, so that Σ never becomes ς, nor ß SS. The vocabularies of models
  // that were stored without "full_case_mapping" were built so.
  bool simple_case = false;

  // "none", or some of nfkc, lower, upper, lower_turkish, upper_turkish, no_punctuation and cjk,
  // with commas between them.
  static absl::StatusOr<TextRules> Parse(std::string_view names);
  std::string Names() const;

  // Always gives NFC with single spaces. `text` is valid UTF-8.
  std::string Apply(std::string_view text) const;
  // Normalised text, with spaces between all that WER counts as words.
  std::string Spaced(std::string_view text) const;
};

// Whether it starts in Han, kana, Thai, Lao, Burmese or Khmer.
bool IsWrittenWithoutSpaces(std::string_view text);

}  // namespace lockstep
