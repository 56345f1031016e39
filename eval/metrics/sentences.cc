#include "eval/metrics/sentences.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <span>

#include "base/text/text.h"

namespace lockstep {
namespace {

using Marks = std::span<const std::string_view>;

constexpr std::string_view kOpeners[] = {"\"", "'", "(", "[", "“", "‘", "«"};
constexpr std::string_view kClosers[] = {"\"", "'", ")", "]", "”", "’", "»", "」", "』", "）"};
// These need no space after them.
constexpr std::string_view kFullStops[] = {"。", "！", "？", "।", "؟", "۔"};

// They stand before a name or a number, so a capital after them says nothing.
constexpr std::string_view kLeadingAbbreviations[] = {
    "mr",  "mrs",  "ms",   "dr",  "prof", "sen",    "rep",   "gov",  "gen", "col",
    "lt",  "sgt",  "capt", "rev", "st",   "mt",     "vs",    "v.s",  "cf",  "e.g",
    "i.e", "eg",   "ie",   "fig", "eq",   "sec",    "vol",   "pp",   "jan", "feb",
    "aug", "sept", "oct",  "nov", "dec",  "approx", "a.k.a", "w.r.t"};
// These may also end a sentence.
constexpr std::string_view kOtherAbbreviations[] = {"al",   "etc", "inc", "ltd", "co",  "corp",
                                                    "resp", "jr",  "sr",  "ave", "dept"};
// With a capital, they begin a sentence far more often than a name.
constexpr std::string_view kStarters[] = {"the",   "we", "in",  "this", "it",   "our",  "however",
                                          "but",   "he", "she", "they", "to",   "for",  "these",
                                          "there", "as", "on",  "here", "when", "while"};

bool IsAmong(std::string_view word, Marks words) {
  return std::ranges::any_of(words,
                             [&](auto other) { return absl::EqualsIgnoreCase(word, other); });
}

void Strip(std::string_view& word, Marks marks,
           bool (*consume)(std::string_view*, std::string_view)) {
  while (std::ranges::any_of(marks, [&](std::string_view mark) { return consume(&word, mark); })) {
  }
}

bool EndsSentence(std::string_view word, std::string_view next) {
  const size_t with_closers = word.size();
  Strip(word, kClosers, absl::ConsumeSuffix);
  const bool closed = word.size() < with_closers;
  Strip(word, kOpeners, absl::ConsumePrefix);
  Strip(next, kOpeners, absl::ConsumePrefix);
  const bool capital = !next.empty() && absl::ascii_isupper(next[0]);
  const bool lower = !next.empty() && absl::ascii_islower(next[0]);
  if (word.ends_with('!') || word.ends_with('?')) return !(closed && lower);
  if (!absl::ConsumeSuffix(&word, ".")) return false;
  if (word.ends_with('.')) return capital;
  if (IsAmong(word, kLeadingAbbreviations)) return false;
  // Initials, as in "J." and "U.S."
  const bool initial = !word.empty() && absl::ascii_isalpha(word.back()) &&
                       (word.size() == 1 || word[word.size() - 2] == '.');
  if (initial || IsAmong(word, kOtherAbbreviations)) {
    return capital && IsAmong(absl::StripSuffix(next, ","), kStarters);
  }
  // "1. first", as against a summary that is all in lower case.
  return !(lower && !word.empty() && word.size() <= 2 &&
           std::ranges::all_of(word, absl::ascii_isdigit));
}

// The length of `word` up to its first full stop and the closers after that, or 0.
size_t ThroughFullStop(std::string_view word) {
  size_t stop = std::string_view::npos;
  for (const std::string_view mark : kFullStops) stop = std::min(stop, word.find(mark));
  if (stop == std::string_view::npos) return 0;
  std::string_view rest = word.substr(stop);
  Strip(rest, kFullStops, absl::ConsumePrefix);
  Strip(rest, kClosers, absl::ConsumePrefix);
  return word.size() - rest.size();
}

void SplitLine(std::string_view line, std::vector<std::string_view>& sentences) {
  const std::vector<std::string_view> words = Words(line);
  const char* start = nullptr;
  const auto extend = [&](std::string_view piece, bool ends) {
    if (start == nullptr) start = piece.data();
    if (ends) sentences.emplace_back(std::exchange(start, nullptr), piece.data() + piece.size());
  };
  for (size_t i = 0; i < words.size(); ++i) {
    std::string_view word = words[i];
    for (size_t size = ThroughFullStop(word); size > 0; size = ThroughFullStop(word)) {
      extend(word.substr(0, size), true);
      word.remove_prefix(size);
    }
    if (!word.empty()) extend(word, i + 1 == words.size() || EndsSentence(word, words[i + 1]));
  }
}

}  // namespace

std::vector<std::string_view> SplitSentences(std::string_view text) {
  std::vector<std::string_view> sentences;
  for (const std::string_view line : absl::StrSplit(text, '\n')) SplitLine(line, sentences);
  return sentences;
}

}  // namespace lockstep
