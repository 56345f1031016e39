// T5's SentencePiece tokenizer, with the ids and the decoded text of transformers' T5Tokenizer.
#pragma once

#include <absl/status/statusor.h>
#include <sentencepiece_processor.h>

#include <array>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/file.h"

namespace lockstep {

// Immutable, and safe to share between threads.
class T5Tokenizer {
 public:
  static constexpr std::array<const char*, 5> kFiles = {
      "tokenizer.json", "spiece.model", "tokenizer_config.json", "special_tokens_map.json",
      "added_tokens.json"};

  // From tokenizer.json, or else spiece.model. Refuses tokens that a user has added.
  static absl::StatusOr<std::unique_ptr<T5Tokenizer>> Load(const std::filesystem::path& folder);
  // With at most `size` pieces.
  static absl::StatusOr<std::unique_ptr<T5Tokenizer>> Train(const std::vector<std::string>& texts,
                                                            int64_t size);

  absl::Status Save(const std::filesystem::path& folder) const;

  int size() const { return processor_.GetPieceSize(); }
  int end_token() const { return processor_.eos_id(); }
  int unknown_token() const { return processor_.unk_id(); }

  // Without the end token. "</s>" and "<extra_id_0>" in the text are text like any other.
  std::vector<int> Encode(std::string_view text) const;
  // Leaves out special tokens, the unknown one and ids beyond size().
  std::string Decode(std::span<const int> tokens) const;

 private:
  absl::Status ParseFiles(const std::filesystem::path& folder);

  FileContents files_;
  sentencepiece::SentencePieceProcessor processor_;
  bool closes_up_punctuation_ = false;
};

}  // namespace lockstep
