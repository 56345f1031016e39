// Cuts text into the words within which byte-level BPE merges.
#pragma once

#include <absl/functional/function_ref.h>
#include <unicode/regex.h>

#include <memory>
#include <optional>
#include <vector>

#include "base/json.h"

namespace lockstep {

// It never changes, so threads may share it.
class WordSplitter {
 public:
  // Takes the "pre_tokenizer" of a tokenizer.json, which is ByteLevel, perhaps after Digits or
  // after the Split of Llama 3 or Qwen.
  static absl::StatusOr<WordSplitter> Parse(const Json& pre_tokenizer,
                                            std::optional<bool> adds_space);

  // The words keep their spaces, so that together they are the whole text.
  void ForEachWord(std::string_view text, absl::FunctionRef<void(std::string_view)> visit) const;

 private:
  std::unique_ptr<icu::RegexPattern> digits_;  // It may be null.
  std::unique_ptr<icu::RegexPattern> words_;
  bool adds_space_ = false;
};

}  // namespace lockstep
