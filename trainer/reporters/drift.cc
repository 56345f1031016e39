#include "trainer/reporters/drift.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/strings/str_format.h>

#include <algorithm>
#include <cmath>

#include "base/text/text.h"
#include "base/text/words_and_signs.h"

namespace lockstep {

WordShares SharesOfWords(std::span<const std::string> texts) {
  constexpr double kLeastShare = 2;
  absl::flat_hash_map<std::string_view, int64_t> counts;
  for (const std::string& text : texts) {
    absl::flat_hash_set<std::string_view> seen;
    ForEachWordOrSign(text, [&](std::string_view word, bool) {
      if (seen.insert(word).second) ++counts[word];
    });
  }
  WordShares shares;
  for (const auto& [word, count] : counts) {
    const double share = 100.0 * count / std::ssize(texts);
    if (share >= kLeastShare) shares[AsValidUtf8(word)] = share;
  }
  return shares;
}

std::string DriftedWord::Describe() const {
  return absl::StrFormat(
      "%s is in %.0f%% of the dev outputs. It was in %.0f%% at the start, and is in %.0f%% of the "
      "references.",
      Quoted(word), outputs, start, references);
}

std::vector<DriftedWord> FindDrift(const WordShares& start, std::span<const std::string> outputs,
                                   std::span<const std::string> references) {
  constexpr double kLeastPoints = 15;
  constexpr double kLeastTexts = 10;
  constexpr size_t kMostWords = 10;
  std::map<std::string, DriftedWord> words;
  for (const auto& [word, share] : start) words[word].start = share;
  for (const auto& [word, share] : SharesOfWords(outputs)) words[word].outputs = share;
  for (const auto& [word, share] : SharesOfWords(references)) words[word].references = share;
  const auto distance = [](const DriftedWord& word) {
    return std::abs(word.outputs - word.references) - std::abs(word.start - word.references);
  };
  const double least = std::max(kLeastPoints, 100 * kLeastTexts / std::ssize(outputs));
  std::vector<DriftedWord> drifted;
  for (auto& [text, word] : words) {
    word.word = text;
    if (distance(word) >= least) drifted.push_back(word);
  }
  std::ranges::stable_sort(drifted, std::greater(), distance);
  drifted.resize(std::min(drifted.size(), kMostWords));
  return drifted;
}

}  // namespace lockstep
