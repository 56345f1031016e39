// Byte-level BPE (Radford et al. 2019), which BART, Whisper and most language models use.
#pragma once

#include "base/json.h"
#include "data/tokenizers/tokenizer.h"

namespace lockstep {

// Gives the ids that Hugging Face's `tokenizers` gives for this tokenizer.json, apart from its
// added tokens. It refuses by name any step that it does not implement, such as a normalizer
// other than NFC.
// `adds_space` overrides the file's "add_prefix_space".
TokenizerOr BytePairsFromJson(Json tokenizer_json, std::optional<bool> adds_space);

}  // namespace lockstep
