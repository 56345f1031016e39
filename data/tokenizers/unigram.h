// SentencePiece's unigram model, which T5 and mT5 use.
#pragma once

#include "base/json.h"
#include "data/tokenizers/tokenizer.h"

namespace lockstep {

// Both give the ids and the text of transformers' T5Tokenizer, with one exception: if the
// vocabulary has a piece for each byte, an unknown character becomes its bytes, as in SentencePiece
// itself. `closes_up` removes the spaces before punctuation in decoded text.
TokenizerOr UnigramFromModel(std::string_view spiece_model, bool closes_up);
TokenizerOr UnigramFromJson(Json tokenizer_json, bool closes_up);

}  // namespace lockstep
