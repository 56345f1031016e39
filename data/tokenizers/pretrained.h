// The tokenizer of a Hugging Face folder.
#pragma once

#include "data/tokenizers/tokenizer.h"

namespace lockstep {

// Reads tokenizer.json, or else spiece.model, or else vocab.json with merges.txt. The result is a
// unigram or a byte-level BPE tokenizer with the folder's added tokens. It saves the files
// unchanged.
TokenizerOr LoadTokenizer(const std::filesystem::path& folder);

// Returns the characters of the texts that a folder's tokenizer lacks. Most tokenizers look them up
// in NFKC, so it adds the missing characters of that form too.
std::vector<std::string> MissingPieces(const Tokenizer& tokenizer,
                                       std::span<const std::string> texts);

// Loads a unigram tokenizer with further pieces after its own. It saves files that have them.
TokenizerOr LoadGrownTokenizer(const std::filesystem::path& path,
                               std::span<const std::string> pieces);

// Returns a tokenizer.json for a folder that has vocab.json and merges.txt in its place, and no
// file for a folder that has one. LoadTokenizer must have accepted the folder.
absl::StatusOr<FileContents> MissingTokenizerJson(const std::filesystem::path& path);

// Makes a T5 tokenizer of at most `size` pieces. The first three are the padding, the end and the
// unknown token.
TokenizerOr TrainTokenizer(const std::vector<std::string>& texts, int64_t size);

}  // namespace lockstep
