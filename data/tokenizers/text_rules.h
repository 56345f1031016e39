// Text normalisation for transcripts. A recognizer is trained and scored under one set of rules.
#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <string_view>

namespace lockstep {

struct TextRules {
  bool whisper_english = false;
  bool whisper_basic = false;
  bool nfkc = false;  // Full-width forms, ligatures and the like become plain characters.
  bool lower = false;
  bool upper = false;
  bool no_punctuation = false;  // An apostrophe in a word, and a mark between digits, stay.
  bool cjk = false;  // Chinese and Japanese lose their spaces, and each character counts as a word.

  bool turkish = false;  // In `lower` and `upper`, I pairs with ı, and İ with i.
  // With this, `lower` and `upper` map each character alone, so that Σ never becomes ς, nor ß SS.
  // The vocabularies of models that were stored without "full_case_mapping" were built that way.
  bool simple_case = false;

  // Takes "none", or rules by the names above, with commas between them. `lower_turkish` and
  // `upper_turkish` also set `turkish`.
  static absl::StatusOr<TextRules> Parse(std::string_view names);
  std::string Names() const;
  bool empty() const { return Names() == "none"; }

  // The result is always in NFC, with single spaces. `text` must be valid UTF-8.
  std::string Apply(std::string_view text) const;
  // Takes normalized text, and puts spaces between all that WER counts as words.
  std::string Spaced(std::string_view text) const;
};

// Says whether the text starts in Han, kana, Thai, Lao, Burmese or Khmer.
bool IsWrittenWithoutSpaces(std::string_view text);

}  // namespace lockstep
