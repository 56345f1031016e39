// The units that a recognizer writes.
#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

namespace lockstep {

// Immutable, and safe to share between threads.
class Vocabulary {
 public:
  // As SentencePiece writes it.
  static constexpr std::string_view kUnknownSpelling = "\u2047";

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

// The characters of `text` that it cannot write, or with pieces the words.
std::vector<std::string> UnknownUnits(const Vocabulary& vocabulary, std::string_view text);

struct VocabularyOptions {
  // char, or SentencePiece's unigram or word.
  std::string units = "char";
  // For SentencePiece: at most this many, blank and unknown included.
  int size = 500;
};

absl::StatusOr<std::unique_ptr<Vocabulary>> BuildVocabulary(const VocabularyOptions& options,
                                                            const std::vector<std::string>& texts);

// A few of many texts, which between them have every character, or every word, of them all.
class CoveringTexts {
 public:
  explicit CoveringTexts(bool words) : words_(words) {}

  void Offer(const std::string& text);
  const std::vector<std::string>& texts() const { return texts_; }

 private:
  bool words_;
  std::unordered_set<std::string> seen_;
  std::vector<std::string> texts_;
};

// A serialized model of at most `size` units, the same for the same texts. `options` are the
// trainer's own.
absl::StatusOr<std::string> TrainSentencePiece(
    const std::vector<std::string>& texts, int64_t size,
    std::unordered_map<std::string, std::string> options);

absl::StatusOr<std::unique_ptr<Vocabulary>> LoadVocabulary(const std::filesystem::path& folder);

}  // namespace lockstep
