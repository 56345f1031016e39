// What recognizers and summarizers share in making a vocabulary from text.
#pragma once

#include <absl/status/statusor.h>

#include <span>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

namespace lockstep {

// Keeps a few of many texts, which between them have every character, or every word, of them all.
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

// Returns a serialized model of at most `size` units. Equal texts give equal models. `options` are
// those of SentencePiece's trainer.
absl::StatusOr<std::string> TrainSentencePiece(
    const std::vector<std::string>& texts, int64_t size,
    std::unordered_map<std::string, std::string> options);

// Returns such a model with further pieces at its end, which are as unlikely as its rarest.
absl::StatusOr<std::string> WithAddedPieces(std::string_view model,
                                            std::span<const std::string> pieces);

}  // namespace lockstep
