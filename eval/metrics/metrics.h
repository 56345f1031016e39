// Scores of text against a reference. No LibTorch.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "base/json.h"
#include "data/tokenizers/text_rules.h"
#include "eval/metrics/rouge.h"
#include "eval/metrics/tally.h"

namespace lockstep {

// Returns the fewest substitutions, insertions and deletions of words, and the reference's length.
Tally WordErrors(std::string_view reference, std::string_view hypothesis);
// Returns the same for code points. The space between two words is one of them.
Tally CharacterErrors(std::string_view reference, std::string_view hypothesis);

struct Metric {
  std::string name;          // Its key in JSON.
  std::string label = name;  // Its name for people, such as "WER".
  bool lower_is_better = false;
  // The keys of an error rate's sum and count in JSON. They are empty for other metrics.
  std::string sum_name = {};
  std::string count_name = {};
};

// Returns Lockstep's metrics, and any that a user has registered.
std::vector<Metric> RegisteredMetrics();

struct Score {
  Metric metric;
  std::vector<Tally> examples;  // They are in corpus order.

  Tally Total() const;
};

// Returns each score's percentage, with the sum and the count behind an error rate.
Json ScoresToJson(std::span<const Score> scores);

// Returns a line such as "ROUGE: ..." for each of the settings that stand among the scores.
std::string SettingsAsText(const Json& scores);

// scores.json has the result of Scorer::ScoreFlags under this key.
inline constexpr const char* kScoreFlagsKey = "score_flags";

// The dev scores of a run that trains on a reward have that reward's mean under this key.
inline constexpr const char* kRewardKey = "reward";

struct RegisteredMetric;

class Scorer {
 public:
  // The names must be registered. The texts have been through `rules`, which say what a word is.
  // The scorer applies `score_rules` to them itself.
  static absl::StatusOr<Scorer> Create(std::span<const std::string> names,
                                       const RougeOptions& rouge = {}, const TextRules& rules = {},
                                       const TextRules& score_rules = {});

  // Returns a score for each metric, with room for so many examples.
  std::vector<Score> EmptyScores(size_t examples) const;

  // Returns a tally for each metric. An error rate takes the first reference alone.
  std::vector<Tally> Tallies(std::span<const std::string> references,
                             std::string_view hypothesis) const;

  // Returns the text as WER sees it, with spaces between its words.
  std::string AsWords(std::string_view text) const;

  // Returns ROUGE's settings, or nothing if no metric is a ROUGE type.
  std::string Settings() const;

  // Returns the flags, by name, with which `score` gives this scorer's figures. There are none if
  // `score` has none of its metrics.
  Json ScoreFlags() const;

  // Prints a warning if ROUGE's tokenizer misses most of some references, or if the rules for
  // scoring remove words that may have been spoken.
  void WarnOfUnseenText(size_t examples,
                        absl::FunctionRef<std::span<const std::string>(size_t)> references) const;

 private:
  std::vector<const RegisteredMetric*> metrics_;
  std::optional<RougeOptions> rouge_;
  TextRules rules_;
  std::optional<TextRules> score_rules_;
};

}  // namespace lockstep
