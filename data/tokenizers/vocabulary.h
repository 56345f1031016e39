// The units that a recognizer writes.
#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

// Immutable, and safe to share between threads.
class Vocabulary {
 public:
  // As SentencePiece writes it.
  static constexpr std::string_view kUnknownSpelling = "\u2047";

  // Stands for unknown text where a vocabulary has no token for that. It is no target for a model.
  static constexpr int kNoToken = -1;

  virtual ~Vocabulary() = default;

  virtual int size() const = 0;
  virtual int blank() const = 0;
  virtual int unknown() const = 0;
  // Otherwise its units are characters, and no text that it was built from has an unknown.
  virtual bool has_pieces() const { return false; }

  virtual std::vector<int> Encode(std::string_view text) const = 0;
  // With a space wherever a word starts or ends. Empty for the blank.
  virtual std::string Spelling(int token) const = 0;
  // Gives single spaces between words.
  std::string Decode(std::span<const int> tokens) const;

  // Adds its files to a model folder.
  virtual absl::Status Save(const std::filesystem::path& folder) const = 0;
};

// The tokens of `text` that are unknown. The tag <unk>, with which transcripts mark an unclear
// word, does not count, here or in UnknownUnits.
int64_t CountUnknowns(const Vocabulary& vocabulary, std::string_view text);

// The characters of `text` that it cannot write, or with pieces the words.
std::vector<std::string> UnknownUnits(const Vocabulary& vocabulary, std::string_view text);

// Characters, or two of SentencePiece's kinds. Not its BPE, which breaks ties in an order that
// differs from process to process.
enum class VocabularyUnits { kChar, kUnigram, kWord };

struct VocabularyOptions {
  VocabularyUnits units = VocabularyUnits::kChar;
  // For SentencePiece: at most this many, blank and unknown included.
  int size = 500;
};

absl::StatusOr<std::unique_ptr<Vocabulary>> BuildVocabulary(const VocabularyOptions& options,
                                                            const std::vector<std::string>& texts);

// A folder has one of them.
inline constexpr const char* kCharactersFile = "characters.json";
inline constexpr const char* kPiecesFile = "tokenizer.model";

absl::StatusOr<std::unique_ptr<Vocabulary>> LoadVocabulary(const std::filesystem::path& folder);

}  // namespace lockstep
