#include "base/program/flagfile.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <cstdlib>
#include <optional>

#include "base/text/text.h"

namespace lockstep {
namespace {

// Takes NAME or {NAME} from after a dollar sign. A variable that is not set stays as it is written.
std::string TakeVariable(std::string_view& rest) {
  std::string_view after = rest;
  const bool has_braces = absl::ConsumePrefix(&after, "{");
  const auto in_name = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
  const std::string name(after.begin(), std::ranges::find_if_not(after, in_name));
  after.remove_prefix(name.size());
  const char* value = std::getenv(name.c_str());
  if (value == nullptr || (has_braces && !absl::ConsumePrefix(&after, "}"))) return "$";
  rest = after;
  return value;
}

// Returns nothing if a quote is left open. A backslash escapes only what would be special, so that
// it stays in a Windows path.
std::optional<std::string> TakeWord(std::string_view& rest) {
  std::string word;
  char quote = 0;
  while (!rest.empty() && (quote != 0 || !absl::ascii_isspace(rest[0]))) {
    const char c = rest[0];
    rest.remove_prefix(1);
    const bool is_apostrophe = !word.empty() && absl::ascii_isalnum(word.back()) && !rest.empty() &&
                               absl::ascii_isalnum(rest[0]);
    if (quote == 0 ? c == '"' || (c == '\'' && !is_apostrophe) : c == quote) {
      quote = quote == 0 ? c : 0;
    } else if (c == '$' && quote == 0 && absl::ConsumePrefix(&rest, R"('\n')")) {
      word += '\n';
    } else if (c == '$' && quote != '\'') {
      word += TakeVariable(rest);
    } else if (c == '\\' && quote != '\'' &&
               rest.find_first_of(quote == 0 ? "\"'$ #" : "\"$") == 0) {
      word += rest[0];
      rest.remove_prefix(1);
    } else {
      word += c;
    }
  }
  return quote == 0 ? std::optional(word) : std::nullopt;
}

// Returns nothing unless each word is a flag, or the value of the flag before it.
std::optional<std::vector<std::string>> ShellArguments(std::string_view rest) {
  std::vector<std::string> words;
  while (!(rest = absl::StripLeadingAsciiWhitespace(rest)).empty() && rest[0] != '#') {
    const std::optional<std::string> word = TakeWord(rest);
    if (word == "\\") continue;
    const bool is_value = !words.empty() && !absl::StrContains(words.back(), '=');
    if (!word || (!words.empty() && !is_value && !word->starts_with("--"))) return std::nullopt;
    words.push_back(*word);
  }
  return words;
}

}  // namespace

std::vector<std::string> FlagfileArguments(std::string_view line) {
  if (auto arguments = ShellArguments(line)) return *std::move(arguments);
  const size_t comment = std::min(line.find(" # "), line.find("\t#"));
  return {std::string(absl::StripAsciiWhitespace(line.substr(0, comment)))};
}

std::string FlagfileLine(std::string_view name, std::string_view value) {
  std::string plain = absl::StrCat("--", name, "=", value);
  if (value.find_first_of("$\n") == value.npos && FlagfileArguments(plain) == std::vector{plain})
    return plain;
  return absl::StrCat("--", name, "=",
                      absl::StrReplaceAll(ShellWord(value), {{"\n", R"('$'\n'')"}}));
}

}  // namespace lockstep
