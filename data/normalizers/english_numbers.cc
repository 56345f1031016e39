// Numbers stay strings of digits, since a decillion does not fit any integer.
#include "data/normalizers/english_numbers.h"

#include <absl/base/no_destructor.h>
#include <absl/container/flat_hash_map.h>
#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "base/text/text.h"

namespace lockstep {
namespace {

enum class Kind { kOther, kZero, kSmall, kTens, kPower, kSign, kCurrency, kLink };

struct Meaning {
  Kind kind = Kind::kOther;
  std::string text = {};    // It holds digits, a power's zeros, or a symbol.
  std::string suffix = {};  // A plural or an ordinal has one, and ends its number.

  bool IsCardinal(Kind wanted) const { return kind == wanted && suffix.empty(); }
};

using Lexicon = absl::flat_hash_map<std::string, Meaning>;

Lexicon MakeLexicon() {
  using enum Kind;
  Lexicon all;
  const auto add = [&](Kind kind, const std::string& text, std::string_view name,
                       std::string_view stem, std::string_view plural, std::string_view ordinal) {
    all[name] = {kind, text};
    all[absl::StrCat(stem, plural)] = {kind, text, "s"};
    if (!ordinal.empty()) all[absl::StrCat(stem, ordinal)] = {kind, text, "th"};
  };
  for (int value = 0; const std::string_view name : Words(
                          "one two three four five six seven eight nine ten eleven twelve thirteen "
                          "fourteen fifteen sixteen seventeen eighteen nineteen")) {
    ++value;
    const bool is_regular = value > 3 && value != 5 && value != 12;
    add(kSmall, absl::StrCat(value), name, name, value == 6 ? "es" : "s",
        !is_regular  ? ""
        : value == 8 ? "h"
                     : "th");
  }
  for (int value = 10;
       const std::string_view name : Words("twenty thirty forty fifty sixty seventy eighty ninety"))
    add(kTens, absl::StrCat(value += 10), name, absl::StripSuffix(name, "y"), "ies", "ieth");
  for (int place = 0; const std::string_view name :
                      Words("hundred thousand million billion trillion quadrillion quintillion "
                            "sextillion septillion octillion nonillion decillion"))
    add(kPower, std::string(std::max(2, 3 * place++), '0'), name, name, "s", "th");
  all.insert({{"zeroth", {kSmall, "0", "th"}},
              {"first", {kSmall, "1", "st"}},
              {"second", {kSmall, "2", "nd"}},
              {"third", {kSmall, "3", "rd"}},
              {"fifth", {kSmall, "5", "th"}},
              {"twelfth", {kSmall, "12", "th"}}});
  const auto add_all = [&](std::string_view names, const Meaning& meaning) {
    for (const std::string_view name : Words(names)) all[name] = meaning;
  };
  add_all("o oh zero", {kZero, "0"});
  add_all("minus negative", {kSign, "-"});
  add_all("plus positive", {kSign, "+"});
  add_all("pound pounds", {kCurrency, "£"});
  add_all("euro euros", {kCurrency, "€"});
  add_all("dollar dollars", {kCurrency, "$"});
  add_all("cent cents", {kCurrency, "¢"});
  add_all("per percent and double triple point", {kLink});
  return all;
}

const Lexicon& AllWords() {
  static const absl::NoDestructor<Lexicon> lexicon(MakeLexicon());
  return *lexicon;
}

Meaning MeaningOf(std::string_view word) {
  return AllWords().contains(word) ? AllWords().at(word) : Meaning();
}

bool AreDigits(std::string_view text) { return std::ranges::all_of(text, absl::ascii_isdigit); }

// Returns the parts before and after the first point.
std::pair<std::string_view, std::string_view> AroundPoint(std::string_view text) {
  const size_t point = std::min(text.find('.'), text.size());
  return {text.substr(0, point), text.substr(std::min(point + 1, text.size()))};
}

bool IsNumeral(std::string_view word) {
  const auto [whole, fraction] = AroundPoint(word);
  return !whole.empty() && !word.ends_with('.') && AreDigits(whole) && AreDigits(fraction);
}

std::string WithoutLeadingZeros(const std::string& digits) {
  const size_t first = digits.find_first_not_of('0');
  return first == std::string::npos ? "0" : digits.substr(first);
}

// Returns `number` times ten to the power of `zeros`, if that is a whole number.
std::optional<std::string> Scaled(std::string_view number, size_t zeros) {
  const auto [whole, fraction] = AroundPoint(number);
  if (number == "." || !AreDigits(whole) || !AreDigits(fraction) ||
      fraction.find_first_not_of('0', zeros) != std::string_view::npos)
    return std::nullopt;
  std::string moved(fraction);
  moved.resize(zeros, '0');
  return WithoutLeadingZeros(absl::StrCat(whole, moved));
}

std::string Sum(std::string a, const std::string& b) {
  a.insert(0, b.size() + 1, '0');
  int carry = 0;
  for (size_t place = 1; place <= a.size(); ++place) {
    char& digit = a[a.size() - place];
    carry += digit - '0' + (place <= b.size() ? b[b.size() - place] - '0' : 0);
    digit = static_cast<char>('0' + carry % 10);
    carry /= 10;
  }
  return WithoutLeadingZeros(a);
}

class NumberReader {
 public:
  // Returns whether it has used up the next word too.
  bool Read(std::string_view before, std::string_view word, std::string_view after) {
    if (ReadNumeral(word)) return false;
    const Meaning meaning = MeaningOf(word);
    const bool goes_on = MeaningOf(after).kind != Kind::kOther || IsNumeral(after);
    switch (meaning.kind) {
      case Kind::kZero:
        Spell(meaning.text);
        break;
      case Kind::kSmall:
      case Kind::kTens:
        AddPart(meaning, MeaningOf(before));
        break;
      case Kind::kPower:
        Multiply(meaning);
        break;
      case Kind::kSign:
        Flush();
        if (goes_on) symbol_ = meaning.text;
        if (!goes_on) Write(word);
        break;
      case Kind::kCurrency:
        if (!digits_.empty()) symbol_ = meaning.text;
        Write(digits_.empty() ? word : digits_);
        break;
      case Kind::kLink:
        return ReadLink(before, word, after, goes_on);
      case Kind::kOther:
        Pass(word);
    }
    if (!meaning.suffix.empty()) Write(digits_ + meaning.suffix);
    return false;
  }

  std::vector<std::string> Finish() {
    Flush();
    return std::move(written_);
  }

 private:
  void Write(std::string_view text) {
    written_.push_back(absl::StrCat(std::exchange(symbol_, ""), text));
    digits_.clear();
    is_spelled_ = false;
  }
  void Flush() {
    if (!digits_.empty()) Write(digits_);
  }
  void Pass(std::string_view word) {
    Flush();
    Write(word);
  }

  void Append(std::string_view more) {
    digits_ += more;
    is_spelled_ = true;
  }
  // Unlike Append, it drops a quantity of 0.
  void Spell(std::string_view more) {
    if (!is_spelled_ && digits_ == "0") digits_.clear();
    Append(more);
  }

  bool ReadNumeral(std::string_view word) {
    std::string_view numeral = word;
    for (const char* symbol : {"-", "+", "£", "€", "$", "¢"}) {
      if (absl::ConsumePrefix(&numeral, symbol)) break;
    }
    if (!IsNumeral(numeral)) return false;
    if (digits_.ends_with('.')) {
      Append(word);
      return true;
    }
    Flush();
    if (numeral != word) symbol_ = absl::StripSuffix(word, numeral);
    const std::optional<std::string> whole = Scaled(numeral, 0);
    digits_ = whole.value_or(std::string(numeral));
    is_spelled_ = !whole;
    return true;
  }

  // A part fills the zeros at the end of a quantity, as in "twenty one". Otherwise it is written
  // after it, as in "nineteen eighty".
  void AddPart(const Meaning& part, const Meaning& before) {
    const size_t size = part.text.size();
    const bool stands_apart = part.kind == Kind::kSmall && before.IsCardinal(Kind::kSmall);
    const bool fits = digits_ == "0" || digits_.ends_with(std::string(size, '0'));
    if (digits_.empty() || (!is_spelled_ && !stands_apart && fits)) {
      digits_ = Sum(digits_, part.text);
      return;
    }
    if (is_spelled_ && size == 1 && before.IsCardinal(Kind::kTens)) digits_.pop_back();
    Append(part.text);
  }

  void Multiply(const Meaning& power) {
    if (!digits_.empty() && !is_spelled_) {
      // In "two million three hundred", the power applies to the part below a thousand.
      const size_t high = digits_.size() - std::min<size_t>(digits_.size(), 3);
      digits_ = Sum(digits_.substr(0, high) + "000", digits_.substr(high) + power.text);
      return;
    }
    const std::optional<std::string> product =
        digits_.empty() ? std::nullopt : Scaled(digits_, power.text.size());
    if (!product) Flush();
    digits_ = product.value_or("1" + power.text);
    is_spelled_ = false;
  }

  bool ReadLink(std::string_view before, std::string_view word, std::string_view after,
                bool goes_on) {
    const Meaning next = MeaningOf(after);
    const bool is_digit = next.IsCardinal(Kind::kSmall) || next.kind == Kind::kZero;
    if (!digits_.empty() && (word == "percent" || (word == "per" && after == "cent"))) {
      Write(digits_ + "%");
      return word == "per";
    }
    if ((word == "double" || word == "triple") && is_digit) {
      Spell(absl::StrCat(next.text, next.text, word == "triple" ? next.text : ""));
      return true;
    }
    if (word == "point" && goes_on) {
      if (is_digit || next.IsCardinal(Kind::kTens) || IsNumeral(after)) Spell(".");
    } else if (word != "and" || !goes_on || !MeaningOf(before).IsCardinal(Kind::kPower)) {
      Pass(word);
    }
    return false;
  }

  std::vector<std::string> written_;
  std::string digits_;  // They hold the number that is being read.
  bool is_spelled_ =
      false;            // That number is a row of digits, such as "007" or "1.5", and no quantity.
  std::string symbol_;  // It goes before the next word that is written.
};

}  // namespace

std::vector<std::string> WithDigits(std::span<const std::string_view> words) {
  NumberReader reader;
  const auto word = [&](size_t place) { return place < words.size() ? words[place] : ""; };
  for (size_t place = 0; place < words.size();)
    place += reader.Read(word(place - 1), word(place), word(place + 1)) ? 2 : 1;
  return reader.Finish();
}

std::string CardinalWords() {
  std::vector<std::string_view> names;
  for (const auto& [name, meaning] : AllWords()) {
    if (meaning.suffix.empty() && meaning.kind <= Kind::kPower) names.push_back(name);
  }
  return absl::StrJoin(names, "|");
}

}  // namespace lockstep
