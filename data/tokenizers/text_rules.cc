#include "data/tokenizers/text_rules.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <unicode/locid.h>
#include <unicode/unistr.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>
#include <vector>

#include "base/setting.h"
#include "base/text/text.h"
#include "data/normalizers/whisper_text.h"

namespace lockstep {
namespace {

using Rule = bool TextRules::*;
using CodePoints = std::vector<int32_t>;

const Choices<Rule> all_rules = {{"whisper_english", &TextRules::whisper_english},
                                 {"whisper_basic", &TextRules::whisper_basic},
                                 {"nfkc", &TextRules::nfkc},
                                 {"lower", &TextRules::lower},
                                 {"upper", &TextRules::upper},
                                 {"lower_turkish", &TextRules::lower},
                                 {"upper_turkish", &TextRules::upper},
                                 {"no_punctuation", &TextRules::no_punctuation},
                                 {"cjk", &TextRules::cjk}};

int32_t FirstCodePoint(std::string_view text) {
  int32_t code_point = 0;
  utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text), &code_point);
  return std::max(code_point, 0);
}

// Between two spaces, so that each has neighbours.
CodePoints Framed(std::string_view text) {
  CodePoints all{' '};
  std::ranges::transform(Characters(text), std::back_inserter(all), FirstCodePoint);
  all.push_back(' ');
  return all;
}

// Puts what `change` makes of each code point and its neighbours in its place; 0 is nothing.
template <typename Change>
std::string Rewritten(std::string_view text, const Change& change) {
  const CodePoints all = Framed(text);
  std::string result;
  for (size_t i = 1; i + 1 < all.size(); ++i) {
    std::array<uint8_t, 4> bytes{};
    if (const int32_t changed = change(all[i - 1], all[i], all[i + 1]))
      result.append(bytes.begin(), bytes.begin() + utf8proc_encode_char(changed, bytes.data()));
  }
  return SingleSpaced(result);
}

bool IsIn(int32_t code_point, utf8proc_category_t first, utf8proc_category_t last) {
  const utf8proc_category_t category = utf8proc_category(code_point);
  return category >= first && category <= last;
}

bool IsCjk(int32_t c) {
  return (c >= 0x3005 && c <= 0x3007) || (c >= 0x3040 && c <= 0x30ff) ||
         (c >= 0x3400 && c <= 0x9fff) || (c >= 0xf900 && c <= 0xfaff) ||
         (c >= 0x20000 && c <= 0x3ffff);
}

int32_t WithoutPunctuation(int32_t before, int32_t here, int32_t after) {
  if (!IsIn(here, UTF8PROC_CATEGORY_PC, UTF8PROC_CATEGORY_PO)) return here;
  const auto is_letter = [](int32_t c) {
    return IsIn(c, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_ME) && !IsCjk(c);
  };
  const auto is_digit = [](int32_t c) { return utf8proc_category(c) == UTF8PROC_CATEGORY_ND; };
  if ((here == '\'' || here == U'\u2019') && is_letter(before) && is_letter(after)) return '\'';
  return is_digit(before) && is_digit(after) ? here : ' ';
}

std::string Compatible(const std::string& text) {
  const std::unique_ptr<uint8_t, void (*)(void*)> bytes(
      utf8proc_NFKC(reinterpret_cast<const uint8_t*>(text.c_str())), std::free);
  return bytes ? SingleSpaced(reinterpret_cast<const char*>(bytes.get())) : text;
}

std::string InOneCase(const std::string& text, const TextRules& rules) {
  if (rules.simple_case && !rules.turkish) {
    return Rewritten(text, [&](int32_t, int32_t here, int32_t) {
      return rules.lower ? utf8proc_tolower(here) : utf8proc_toupper(here);
    });
  }
  const icu::Locale locale(rules.turkish ? "tr" : "");
  icu::UnicodeString units = icu::UnicodeString::fromUTF8(text);
  std::string result;
  return (rules.lower ? units.toLower(locale) : units.toUpper(locale)).toUTF8String(result);
}

}  // namespace

absl::StatusOr<TextRules> TextRules::Parse(std::string_view names) {
  TextRules rules;
  if (names == "none") return rules;
  for (const std::string_view name : absl::StrSplit(names, ',')) {
    ASSIGN_OR_RETURN(const Rule rule, ParseChoice("a rule", name, all_rules));
    rules.*rule = true;
    rules.turkish = rules.turkish || name.ends_with("turkish");
  }
  if (rules.lower && rules.upper) return BadInput("choose lower or upper, not both");
  if (rules.whisper_english && rules.whisper_basic)
    return BadInput("choose whisper_english or whisper_basic, not both");
  return rules;
}

std::string TextRules::Names() const {
  std::vector<std::string> names;
  for (const auto& [name, rule] : all_rules) {
    const bool is_of_case = rule == &TextRules::lower || rule == &TextRules::upper;
    if (this->*rule && (!is_of_case || AsText(name).ends_with("turkish") == turkish))
      names.push_back(name);
  }
  return names.empty() ? "none" : absl::StrJoin(names, ",");
}

std::string TextRules::Apply(std::string_view text) const {
  std::string result = Composed(SingleSpaced(text));
  if (whisper_english) result = Composed(WhisperEnglish(result));
  if (whisper_basic) result = Composed(WhisperBasic(result));
  if (nfkc) result = Compatible(result);
  if (lower || upper) result = Composed(InOneCase(result, *this));
  if (no_punctuation) result = Rewritten(result, WithoutPunctuation);
  if (!cjk) return result;
  return Composed(Rewritten(result, [](int32_t before, int32_t here, int32_t after) {
    return here == ' ' && (IsCjk(before) || IsCjk(after)) ? 0 : here;
  }));
}

std::string TextRules::Spaced(std::string_view text) const {
  if (!cjk) return std::string(text);
  std::string result;
  for (const std::string_view character : Characters(text)) {
    const std::string_view space = IsCjk(FirstCodePoint(character)) ? " " : "";
    absl::StrAppend(&result, space, character, space);
  }
  return SingleSpaced(result);
}

bool IsWrittenWithoutSpaces(std::string_view text) {
  const int32_t c = FirstCodePoint(text);
  return IsCjk(c) || (c >= 0xe00 && c <= 0xeff) || (c >= 0x1000 && c <= 0x109f) ||
         (c >= 0x1780 && c <= 0x17ff);
}

}  // namespace lockstep
