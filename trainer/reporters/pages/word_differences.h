// Shows where a model's text differs from its reference.
#pragma once

#include <string>
#include <string_view>

namespace lockstep {

// Both are HTML. The reference's words that the model missed are in <del>, and the words that it
// wrote in their place or added are in <ins>.
struct MarkedTexts {
  std::string reference;
  std::string output;
};

// Marks the word errors of a transcript.
MarkedTexts MarkErrors(std::string_view reference, std::string_view output);

// Marks each word that the other text lacks altogether, whatever its case and its punctuation. That
// suits summaries, whose order is free.
MarkedTexts MarkUnsharedWords(std::string_view reference, std::string_view output);

}  // namespace lockstep
