// Scores of text against a reference. No LibTorch.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>

#include "base/json.h"
#include "data/tokenizers/text_rules.h"
#include "eval/metrics/rouge.h"
#include "eval/metrics/tally.h"

namespace lockstep {

// The fewest substitutions, insertions and deletions, and the reference's length.
Tally WordErrors(std::string_view reference, std::string_view hypothesis);
// The same over code points. The space between two words is one.
Tally CharacterErrors(std::string_view reference, std::string_view hypothesis);

struct Metric {
  std::string name;  // Its key in JSON, as are the next two where they are not empty.
  std::string sum_name;
  std::string count_name;
  bool lower_is_better = false;

  // "WER" or "rougeL"
  std::string Label() const;
};

struct Score {
  Metric metric;
  std::vector<Tally> examples;  // In corpus order.

  Tally Total() const;
};

// Each score's percentage, with the sum and the count behind an error rate.
Json ScoresToJson(std::span<const Score> scores);

// For each of the settings among scores, a line such as "ROUGE: ...".
std::string SettingsAsText(const Json& scores);

class Scorer {
 public:
  // The names are among wer, cer, kRougeTypes and the registered ones. The texts have been through
  // `rules`, which say what a word is.
  static absl::StatusOr<Scorer> Create(std::span<const std::string> names,
                                       const RougeOptions& rouge = {}, const TextRules& rules = {});

  // One for each metric, with room for so many examples.
  std::vector<Score> EmptyScores(size_t examples) const;

  // One for each metric. An error rate takes the first reference alone.
  std::vector<Tally> Tallies(std::span<const std::string> references,
                             std::string_view hypothesis) const;

  // ROUGE's settings, or nothing without ROUGE.
  std::string Settings() const;

  // Prints a warning if ROUGE's tokenizer misses most of some examples' references.
  void WarnOfUnseenText(size_t examples,
                        absl::FunctionRef<std::span<const std::string>(size_t)> references) const;

 private:
  std::vector<Metric> metrics_;
  std::optional<RougeOptions> rouge_;
  TextRules rules_;
};

// The F1 of a ROUGE type, or a weighted mean of several: "rougeL" or "rouge1:1,rouge2:3".
absl::StatusOr<std::function<double(std::span<const std::string>, std::string_view)>> RougeReward(
    std::string_view mix, const RougeOptions& options);

}  // namespace lockstep
