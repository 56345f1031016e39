// The two normalizations under which Whisper's error rates are published (Radford et al. 2022,
// appendix C). Both take valid UTF-8, and leave single spaces between the words.
#pragma once

#include <string>
#include <string_view>

namespace lockstep {

// Lowers the case, and removes symbols, punctuation and whatever stands in brackets. Unlike
// Whisper's own, it keeps combining marks, without which the words of many scripts fall apart.
std::string WhisperBasic(std::string_view text);

// It also removes accents and fillers, writes out contractions and titles, and gives numbers in
// digits and words in their American spelling.
std::string WhisperEnglish(std::string_view text);

}  // namespace lockstep
