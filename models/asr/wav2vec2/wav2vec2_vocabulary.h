// The characters of transformers' Wav2Vec2CTCTokenizer.
#pragma once

#include <array>

#include "data/tokenizers/tokenizer.h"

namespace lockstep {

inline constexpr std::array kWav2Vec2VocabularyFiles = {
    "vocab.json", "added_tokens.json", "special_tokens_map.json", "tokenizer_config.json"};

// `size` and `blank` are the network's. The characters in `added` become further tokens. Apart
// from those, the folder's files are saved again as they are.
TokenizerOr LoadWav2Vec2Vocabulary(const std::filesystem::path& folder, int size, int blank,
                                   std::span<const std::string> added = {});

TokenizerOr BuildWav2Vec2Vocabulary(const std::vector<std::string>& texts);

}  // namespace lockstep
