// Text as its words and the signs between them.
#pragma once

#include <absl/functional/function_ref.h>

#include <string_view>

namespace lockstep {

// Visits each word, and each other character but white space. A word is a run of letters, digits
// and their marks. In a script without spaces, each letter is a word. The views lie in `text`.
void ForEachWordOrSign(std::string_view text,
                       absl::FunctionRef<void(std::string_view piece, bool is_word)> visit);

}  // namespace lockstep
