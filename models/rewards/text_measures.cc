#include "models/rewards/text_measures.h"

#include <absl/container/flat_hash_set.h>
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <vector>

#include "base/text/text.h"
#include "base/text/words_and_signs.h"
#include "data/tokenizers/text_rules.h"

namespace lockstep {
namespace {

// These often start a sentence, and so have a capital.
constexpr std::string_view kCommonWords =
    " a after an and as at both but by for he her here his however i if in it its on our she so "
    "the their then there these they this to we when with you ";

// A number such as 1,234.5 is one word, and loses its commas.
std::vector<std::string> WordsAndNumbers(std::string_view text) {
  std::vector<std::string> words;
  ForEachWordOrSign(text, [&](std::string_view piece, bool is_word) {
    if (!is_word) return;
    const size_t at = piece.data() - text.data();
    const bool goes_on = at >= 2 && absl::ascii_isdigit(text[at - 2]) &&
                         absl::StrContains(".,", text[at - 1]) && absl::ascii_isdigit(text[at]);
    if (goes_on) absl::StrAppend(&words.back(), text[at - 1] == '.' ? "." : "", piece);
    if (!goes_on) words.emplace_back(piece);
  });
  return words;
}

double CountCharacters(std::string_view text) { return std::ssize(Characters(SingleSpaced(text))); }

}  // namespace

double RelativeLength(const RewardInput& input) {
  double sum = 0;
  for (const std::string& reference : input.references) sum += CountCharacters(reference);
  return CountCharacters(input.output) / std::max(sum / std::ssize(input.references), 1.0);
}

double Repetition(const RewardInput& input) {
  const std::vector<std::string> words = WordsAndNumbers(Folded(input.output));
  if (words.size() < 3) return 0;
  absl::flat_hash_set<std::string> runs;
  for (size_t i = 2; i < words.size(); ++i)
    runs.insert(absl::StrCat(words[i - 2], " ", words[i - 1], " ", words[i]));
  return static_cast<double>(words.size() - 2 - runs.size()) / (words.size() - 2);
}

double Support(const RewardInput& input) {
  const auto set_of = [](const std::vector<std::string>& words) {
    return absl::flat_hash_set<std::string>(words.begin(), words.end());
  };
  const auto as_written = set_of(WordsAndNumbers(input.source));
  const auto in_any_case = set_of(WordsAndNumbers(Folded(input.source)));
  auto in_example = as_written;
  for (const std::string& reference : input.references)
    in_example.merge(set_of(WordsAndNumbers(reference)));
  double claims = 0;
  double supported = 0;
  for (const std::string& word : WordsAndNumbers(input.output)) {
    const std::string lower = TextRules{.lower = true}.Apply(word);
    const bool is_name = lower != word && !absl::StrContains(kCommonWords, " " + lower + " ") &&
                         (as_written.contains(word) || !in_example.contains(lower));
    if (!is_name && std::ranges::none_of(word, absl::ascii_isdigit)) continue;
    ++claims;
    supported += in_any_case.contains(Folded(word)) ? 1 : 0;
  }
  return claims == 0 ? 1 : supported / claims;
}

}  // namespace lockstep
