#pragma once

#include <string_view>
#include <vector>

namespace lockstep {

// The name under which scores mention SplitSentences. Other rules need another name.
inline constexpr std::string_view kSentenceSplitter = "lockstep-1";

// Cuts at line breaks, and after the marks that end a sentence, but not after English
// abbreviations and initials. The pieces are not blank, and have no white space around them.
std::vector<std::string_view> SplitSentences(std::string_view text);

}  // namespace lockstep
