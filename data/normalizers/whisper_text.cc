#include "data/normalizers/whisper_text.h"

#include <absl/base/no_destructor.h>
#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <unicode/locid.h>
#include <unicode/normalizer2.h>
#include <unicode/uchar.h>

#include <vector>

#include "base/text/text.h"
#include "data/normalizers/english_numbers.h"
#include "data/normalizers/rewrite.h"

namespace lockstep {
namespace {

using icu::UnicodeString;
using Rewrites = std::vector<Rewrite>;
using Table = absl::flat_hash_map<std::string, std::string>;

constexpr std::string_view kSpellings =
#include "data/normalizers/american_spellings.inc"
    ;
// In these tables, an underscore stands for a space.
constexpr std::string_view kWholeWords =
    "won't=will_not can't=can_not let's=let_us ain't=aint y'all=you_all wanna=want_to gotta=got_to "
    "gonna=going_to i'ma=i_am_going_to imma=i_am_going_to woulda=would_have coulda=could_have "
    "shoulda=should_have ma'am=madam";
constexpr std::string_view kTitles =
    "mr=mister mrs=missus st=saint dr=doctor prof=professor capt=captain gov=governor ald=alderman "
    "gen=general sen=senator rep=representative pres=president rev=reverend hon=honorable "
    "asst=assistant assoc=associate lt=lieutenant col=colonel jr=junior sr=senior esq=esquire";
constexpr std::string_view kPerfects =
    "'d_been=had_been 's_been=has_been 'd_gone=had_gone 's_gone=has_gone 'd_done=had_done "
    "'s_got=has_got";
constexpr std::string_view kEndings =
    "n't=not 're=are 's=is 'd=would 'll=will 't=not 've=have 'm=am";
// Unicode does not take these letters apart.
constexpr std::string_view kLetters =
    "œ=oe Œ=OE ø=o Ø=O æ=ae Æ=AE ß=ss ẞ=SS đ=d Đ=D ð=d Ð=D þ=th Þ=th ł=l Ł=L";

// A word's ends are those of Python's \b, for which a combining mark is no letter.
constexpr std::string_view kStart = R"((?<![\p{L}\p{N}_]))";
constexpr std::string_view kEnd = R"((?![\p{L}\p{N}_]))";

Table TableOf(std::string_view entries) {
  Table table;
  for (const std::string_view entry : Words(entries))
    table.insert(absl::StrSplit(absl::StrReplaceAll(entry, {{"_", " "}}), '='));
  return table;
}

// Replaces each of the table's keys that lies between the patterns `before` and `after`. Its value
// takes the place of the underscore in `frame`.
Rewrite ByTable(std::string_view before, std::string_view entries, std::string_view after,
                const std::string& frame = "_") {
  const Table table = TableOf(entries);
  const std::string keys =
      absl::StrJoin(table, "|", [](std::string* out, const auto& entry) { *out += entry.first; });
  return {absl::StrCat(before, "(?:", keys, ")", after), [=](const Rewrite::Groups& group) {
            return absl::StrReplaceAll(frame, {{"_", table.at(group(0))}});
          }};
}

// A bracket that is never closed matches to the end, so that the time stays linear.
Rewrite WithoutBrackets(std::string_view pattern) {
  return {pattern, [](const Rewrite::Groups& group) { return group(1).empty() ? group(0) : ""; }};
}

UnicodeString Rewritten(UnicodeString text, const Rewrites& rewrites) {
  for (const Rewrite& rewrite : rewrites) rewrite.Apply(text);
  return text;
}

std::string Bytes(const UnicodeString& text) {
  std::string bytes;
  return text.toUTF8String(bytes);
}

UnicodeString InForm(const icu::Normalizer2* (*form)(UErrorCode&), const UnicodeString& text) {
  UErrorCode status = U_ZERO_ERROR;
  return form(status)->normalize(text, status);
}

UnicodeString LowerWithoutAsides(std::string_view text) {
  static const absl::NoDestructor<Rewrites> rewrites(
      {WithoutBrackets(R"([<\[][^>\]]*([>\]]?))"), WithoutBrackets(R"(\([^)]+(\)?))")});
  return Rewritten(UnicodeString::fromUTF8(text).toLower(icu::Locale::getRoot()), *rewrites);
}

Rewrites WordRewrites() {
  Rewrites rewrites{{absl::StrCat(kStart, "(?:hmm|mm|mhm|mmm|uh|um)", kEnd), ""},
                    {R"((?<!\s)\s+')", "'"},
                    ByTable(kStart, kWholeWords, kEnd),
                    ByTable(kStart, kTitles, kEnd, "_ "),
                    ByTable("", kPerfects, kEnd, " _")};
  // Taking off one ending may lay bare another, so their order counts.
  for (const std::string_view ending : Words(kEndings))
    rewrites.push_back(ByTable("", ending, kEnd, " _"));
  rewrites.emplace_back(R"((\d),(\d))", "$1$2");
  rewrites.emplace_back(R"(\.([^0-9]|\z))", " $1");
  return rewrites;
}

Rewrites BeforeNumbers() {
  const auto as_ascii = [](const Rewrite::Groups& group) {
    return absl::StrCat(u_charDigitValue(UnicodeString::fromUTF8(group(0)).char32At(0)));
  };
  const std::string half = absl::StrCat(R"(and\s+a\s+half)", kEnd);
  return {ByTable("", kLetters, ""),
          {R"(\p{Mn})", ""},
          {R"([\p{M}\p{S}\p{P}--[.%\$¢€£]])", " "},
          {R"([\d--[0-9]])", as_ascii},
          // Whisper's normalizer drops these words at the start, and where they are repeated.
          {absl::StrCat(R"(\A(?:\s*)", half, ")+"), ""},
          {absl::StrCat(kStart, half, R"((?:\s+)", half, ")*"), " and a half "},
          {absl::StrCat(R"((?<!\S)()", CardinalWords(), R"()\s+and a half )"), "$1 point five "},
          {"(?<=[a-z])(?=[0-9])|(?<=[0-9])(?=[a-z])", " "},
          {absl::StrCat(R"(([0-9])\s+(st|nd|rd|th|s))", kEnd), "$1$2"}};
}

Rewrites AfterNumbers() {
  const auto with_cents = [](const Rewrite::Groups& group) {
    return absl::StrFormat("%s.%02d", group(1), std::stoi(group(2)));
  };
  const auto as_cents = [](const Rewrite::Groups& group) {
    return absl::StrCat("¢", std::stoi(group(1)));
  };
  const auto in_american = [table = TableOf(kSpellings)](const Rewrite::Groups& group) {
    const auto found = table.find(group(0));
    return found == table.end() ? group(0) : found->second;
  };
  return {{absl::StrCat(R"(([€£\$][0-9]+) (?:and )?¢([0-9]{1,2}))", kEnd), with_cents},
          {absl::StrCat(R"([€£\$]0.([0-9]{1,2}))", kEnd), as_cents},
          {absl::StrCat(kStart, "1(s?)", kEnd), "one$1"},
          {R"(\S+)", in_american},
          {R"([.\$¢€£]([^0-9]))", " $1"},
          {"([^0-9])%", "$1 "}};
}

}  // namespace

std::string WhisperBasic(std::string_view text) {
  static const absl::NoDestructor<Rewrite> symbols(R"([\p{S}\p{P}])", " ");
  UnicodeString units = InForm(icu::Normalizer2::getNFKCInstance, LowerWithoutAsides(text));
  symbols->Apply(units);
  return SingleSpaced(Bytes(units.toLower(icu::Locale::getRoot())));
}

std::string WhisperEnglish(std::string_view text) {
  static const absl::NoDestructor<Rewrites> of_words(WordRewrites());
  static const absl::NoDestructor<Rewrites> before_numbers(BeforeNumbers());
  static const absl::NoDestructor<Rewrites> after_numbers(AfterNumbers());
  const UnicodeString words = Rewritten(LowerWithoutAsides(text), *of_words);
  const std::string plain =
      Bytes(Rewritten(InForm(icu::Normalizer2::getNFKDInstance, words), *before_numbers));
  const std::string with_digits = absl::StrJoin(WithDigits(Words(plain)), " ");
  return SingleSpaced(Bytes(Rewritten(UnicodeString::fromUTF8(with_digits), *after_numbers)));
}

}  // namespace lockstep
