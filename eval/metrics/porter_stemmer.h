#pragma once

#include <string>

namespace lockstep {

// Porter's stemmer (1980) with NLTK's changes to it, for a lower-case ASCII word.
void PorterStem(std::string& word);

}  // namespace lockstep
