// The words that ROUGE counts.
#pragma once

#include <absl/functional/function_ref.h>

#include <string>
#include <string_view>

namespace lockstep {

enum class RougeTokenizer {
  kAscii,    // As rouge-score: runs of a-z and 0-9, after lowering the case.
  kUnicode,  // Runs of any letters, marks and digits. In a script without spaces, each letter.
};

// With `stem`, ASCII tokens of over three letters are stemmed.
void ForEachRougeToken(std::string_view text, RougeTokenizer tokenizer, bool stem,
                       absl::FunctionRef<void(const std::string&)> visit);

}  // namespace lockstep
