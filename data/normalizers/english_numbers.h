// Turns spoken English numbers into digits, with the results of Whisper's English normalizer.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

// The words must be in lower case. For example, "twenty first" becomes "21st", "one oh one" becomes
// "101", and "two point five million dollars" becomes "$2500000".
std::vector<std::string> WithDigits(std::span<const std::string_view> words);

// Returns a regular expression for the words after which "and a half" means "point five".
std::string CardinalWords();

}  // namespace lockstep
