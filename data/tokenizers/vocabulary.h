// The tokenizers that a recognizer builds from its transcripts. Token 0 is CTC's blank.
#pragma once

#include "data/tokenizers/tokenizer.h"

namespace lockstep {

// SentencePiece's BPE is not offered, because it breaks ties differently from process to process.
enum class VocabularyUnits { kChar, kUnigram, kWord };

struct VocabularyOptions {
  VocabularyUnits units = VocabularyUnits::kChar;
  int size = 500;  // The limit for SentencePiece, with the blank and the unknown token.
};

TokenizerOr BuildVocabulary(const VocabularyOptions& options,
                            const std::vector<std::string>& texts);

// A folder has one of these two files.
inline constexpr const char* kCharactersFile = "characters.json";
inline constexpr const char* kPiecesFile = "tokenizer.model";

// The characters in `added` become tokens after those of the folder.
TokenizerOr LoadVocabulary(const std::filesystem::path& folder,
                           std::span<const std::string> added = {});

}  // namespace lockstep
