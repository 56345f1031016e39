#include "eval/metrics/porter_stemmer.h"

#include <absl/strings/match.h>

#include <span>
#include <string_view>

namespace lockstep {
namespace {

struct Rule {
  std::string_view from;
  std::string_view to = {};
};

constexpr Rule kIrregularWords[] = {
    {"sky", "sky"},       {"skies", "sky"},       {"dying", "die"},       {"lying", "lie"},
    {"tying", "tie"},     {"news", "news"},       {"inning", "inning"},   {"innings", "inning"},
    {"outing", "outing"}, {"outings", "outing"},  {"canning", "canning"}, {"cannings", "canning"},
    {"howe", "howe"},     {"proceed", "proceed"}, {"exceed", "exceed"},   {"succeed", "succeed"}};

constexpr Rule kPlurals[] = {{"sses", "ss"}, {"ies", "i"}, {"ss", "ss"}, {"s", ""}};

constexpr Rule kStep2[] = {
    {"ational", "ate"}, {"tional", "tion"}, {"enci", "ence"},   {"anci", "ance"},
    {"izer", "ize"},    {"bli", "ble"},     {"entli", "ent"},   {"eli", "e"},
    {"ousli", "ous"},   {"ization", "ize"}, {"ation", "ate"},   {"ator", "ate"},
    {"alism", "al"},    {"iveness", "ive"}, {"fulness", "ful"}, {"ousness", "ous"},
    {"aliti", "al"},    {"iviti", "ive"},   {"biliti", "ble"},  {"fulli", "ful"}};

constexpr Rule kStep3[] = {{"icate", "ic"}, {"ative", ""}, {"alize", "al"}, {"iciti", "ic"},
                           {"ical", "ic"},  {"ful", ""},   {"ness", ""}};

constexpr Rule kStep4[] = {{"al"},   {"ance"}, {"ence"},  {"er"},   {"ic"},  {"able"},
                           {"ible"}, {"ant"},  {"ement"}, {"ment"}, {"ent"}, {"ou"},
                           {"ism"},  {"ate"},  {"iti"},   {"ous"},  {"ive"}, {"ize"}};

// What the rules ask about a stem's consonants and vowels.
struct Shape {
  explicit Shape(std::string_view stem) {
    for (size_t i = 0; i < stem.size(); ++i) {
      const char letter = stem[i];
      const bool after_vowel = (vowels & 1) != 0;
      const bool vowel = letter == 'a' || letter == 'e' || letter == 'i' || letter == 'o' ||
                         letter == 'u' || (letter == 'y' && i > 0 && !after_vowel);
      measure += after_vowel && !vowel ? 1 : 0;
      has_vowel = has_vowel || vowel;
      vowels = vowels << 1 | (vowel ? 1 : 0);
    }
    ends_short = stem.size() >= 2 && (vowels & 7) == 2 &&
                 (stem.size() == 2 || !absl::StrContains("wxy", stem.back()));
  }
  bool EndsInConsonant() const { return (vowels & 1) == 0; }

  unsigned vowels = 0;  // A bit for each letter, with the last one lowest.
  int measure = 0;      // Porter's m: how often a consonant follows a vowel.
  bool has_vowel = false;
  bool ends_short = false;  // Porter's *o.
};

Shape Before(std::string_view word, size_t letters) {
  return Shape(word.substr(0, word.size() - letters));
}

// Only the first rule whose ending matches is tried. Returns whether it changed the word.
bool ApplyFirst(std::span<const Rule> rules, int min_measure, std::string& word) {
  for (const auto& [from, to] : rules) {
    if (word.back() != from.back() || !word.ends_with(from)) continue;
    if (min_measure > 0 && Before(word, from.size()).measure < min_measure) return false;
    word.replace(word.size() - from.size(), from.size(), to);
    return true;
  }
  return false;
}

bool Apply(Rule rule, int min_measure, std::string& word) {
  return ApplyFirst({&rule, 1}, min_measure, word);
}

void RemoveEdOrIng(std::string& word) {
  if (word.ends_with("ied") || word.ends_with("eed")) {
    Apply({"ied", word.size() == 4 ? "ie" : "i"}, 0, word) || Apply({"eed", "ee"}, 1, word);
    return;
  }
  const size_t letters = word.ends_with("ed") ? 2 : word.ends_with("ing") ? 3 : 0;
  if (letters == 0) return;
  const Shape stem = Before(word, letters);
  if (!stem.has_vowel) return;
  word.resize(word.size() - letters);
  if (word.size() >= 2 && word.back() == word[word.size() - 2] && stem.EndsInConsonant()) {
    if (!absl::StrContains("lsz", word.back())) word.pop_back();
  } else if (word.ends_with("at") || word.ends_with("bl") || word.ends_with("iz") ||
             (stem.measure == 1 && stem.ends_short)) {
    word += 'e';
  }
}

void TidyEnding(std::string& word) {
  if (word.ends_with('e')) {
    const Shape stem = Before(word, 1);
    if (stem.measure > 1 || (stem.measure == 1 && !stem.ends_short)) word.pop_back();
  }
  if (word.ends_with("ll") && Before(word, 1).measure > 1) word.pop_back();
}

}  // namespace

void PorterStem(std::string& word) {
  for (const auto& [from, to] : kIrregularWords) {
    if (word != from) continue;
    word = to;
    return;
  }
  if (word.size() <= 2) return;
  (word.size() == 4 && Apply({"ies", "ie"}, 0, word)) || ApplyFirst(kPlurals, 0, word);
  RemoveEdOrIng(word);
  if (word.size() > 2 && word.ends_with('y') && Before(word, 1).EndsInConsonant())
    word.back() = 'i';
  Apply({"alli", "al"}, 1, word);
  word.ends_with("logi") ? Apply({"ogi", "og"}, 1, word) : ApplyFirst(kStep2, 1, word);
  ApplyFirst(kStep3, 1, word);
  word.ends_with("sion") || word.ends_with("tion") ? Apply({"ion"}, 2, word)
                                                   : ApplyFirst(kStep4, 2, word);
  TidyEnding(word);
}

}  // namespace lockstep
