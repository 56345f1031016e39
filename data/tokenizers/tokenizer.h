// The units in which a model reads and writes text.
#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/file.h"

namespace lockstep {

using Tokens = std::vector<int>;

// Stands for a special token that a tokenizer lacks. Without an unknown token, Encode may return it
// for text that it cannot write. It is never a model's target.
inline constexpr int kNoToken = -1;

// A file with a larger id is refused.
inline constexpr int kMaxTokenId = 999'999;

// A tokenizer never changes, so threads may share it.
class Tokenizer {
 public:
  // A recognizer writes the unknown token as SentencePiece does.
  static constexpr std::string_view kUnknownSpelling = "\u2047";

  virtual ~Tokenizer() = default;

  // Encode returns only tokens below this number.
  virtual int size() const = 0;
  // Without pieces, its units are characters.
  virtual bool has_pieces() const { return true; }
  int unknown() const { return unknown_; }
  int blank() const { return blank_; }
  int end() const { return end_; }

  // It adds no start or end token. The name of a control token, such as "</s>", is plain text.
  virtual Tokens Encode(std::string_view text) const = 0;
  // Returns the token's text, with a space wherever a word starts or ends. Control tokens have
  // none.
  // A token may hold only some bytes of a character.
  virtual std::string Spelling(int token) const = 0;
  // Makes text from joined spellings. By default, it leaves single spaces between the words.
  virtual std::string Tidy(std::string_view spelled) const;
  std::string Decode(std::span<const int> tokens) const;

  // Returns the ids of the control tokens that a folder lists as added tokens, by their names.
  const std::map<std::string, int>& control_tokens() const { return control_tokens_; }

  // Adds its files to a model folder.
  absl::Status Save(const std::filesystem::path& folder) const {
    return WriteFiles(folder, files_);
  }

 protected:
  FileContents files_;
  std::map<std::string, int> control_tokens_;
  int unknown_ = kNoToken;
  int blank_ = kNoToken;
  int end_ = kNoToken;
};

using TokenizerOr = absl::StatusOr<std::unique_ptr<Tokenizer>>;

// Says whether a token has a name such as <s>, <extra_id_0> or <|im_end|>. Such tokens steer a
// model, so no text is encoded as one of them.
bool IsControlToken(std::string_view name);

// Counts the unknown tokens of `text`. Transcripts mark an unclear word with the tag <unk>, which
// counts neither here nor in UnknownUnits.
int64_t CountUnknowns(const Tokenizer& tokenizer, std::string_view text);

// Returns the characters of `text` that the tokenizer cannot write, or with pieces the words.
std::vector<std::string> UnknownUnits(const Tokenizer& tokenizer, std::string_view text);

// Returns the characters of all the texts that the tokenizer cannot write, in sorted order.
std::vector<std::string> UnknownCharacters(const Tokenizer& tokenizer,
                                           std::span<const std::string> texts);

}  // namespace lockstep
