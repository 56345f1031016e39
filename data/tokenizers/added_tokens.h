// Tokens that a Hugging Face folder lists beside its vocabulary, as `add_tokens` makes them.
#pragma once

#include "base/json.h"
#include "data/tokenizers/tokenizer.h"

namespace lockstep {

// `added` lists objects as "added_tokens" in a tokenizer.json does, and the first with an id
// counts. The result finds these tokens in a text, the longest first, and gives the text between
// them to `base`. It does not look for control tokens. Special tokens are left out of decoded text.
// The result saves `files`.
TokenizerOr WithAddedTokens(std::unique_ptr<Tokenizer> base, const Json& added, FileContents files);

}  // namespace lockstep
