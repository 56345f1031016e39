// T5's SentencePiece tokenizer, with the ids and the decoded text of transformers' T5Tokenizer.
#pragma once

#include <array>

#include "data/tokenizers/tokenizer.h"

namespace lockstep {

inline constexpr std::array kTokenizerFiles = {"tokenizer.json", "spiece.model",
                                               "tokenizer_config.json", "special_tokens_map.json",
                                               "added_tokens.json"};

// Reads tokenizer.json, or else spiece.model. It refuses tokens that a user has added.
TokenizerOr LoadTokenizer(const std::filesystem::path& folder);

// Makes at most `size` pieces. The first three are the padding, the end and the unknown token.
TokenizerOr TrainTokenizer(const std::vector<std::string>& texts, int64_t size);

}  // namespace lockstep
