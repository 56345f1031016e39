#pragma once

#include <string>

namespace lockstep {

// Applies Porter's stemmer (1980), with NLTK's changes, to a lower-case ASCII word.
void PorterStem(std::string& word);

}  // namespace lockstep
