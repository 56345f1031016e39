#include "models/asr/whisper/special_tokens.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <unicode/locid.h>

#include "base/status.h"
#include "base/text/text.h"

namespace lockstep {
namespace {

// These are the names and codes in use that ICU does not lead to Whisper's code.
const std::map<std::string, std::string> other_names = {
    {"bengali", "bn"},  {"castilian", "es"}, {"cmn", "zh"},     {"fil", "tl"},
    {"filipino", "tl"}, {"flemish", "nl"},   {"haitian", "ht"}, {"javanese", "jw"},
    {"jv", "jw"},       {"mandarin", "zh"},  {"maori", "mi"},   {"moldovan", "ro"},
    {"myanmar", "my"},  {"nb", "no"},        {"nynorsk", "nn"}, {"panjabi", "pa"},
    {"pushto", "ps"},   {"sinhalese", "si"}, {"tagalog", "tl"}, {"valencian", "ca"}};

std::string EnglishName(const std::string& code) {
  icu::UnicodeString name;
  std::string bytes;
  icu::Locale(code.c_str()).getDisplayLanguage(icu::Locale::getEnglish(), name).toUTF8String(bytes);
  return absl::AsciiStrToLower(bytes);
}

}  // namespace

absl::StatusOr<SpecialTokens> SpecialTokens::Find(const Tokenizer& tokenizer, int64_t frames,
                                                  bool is_multilingual) {
  const std::map<std::string, int>& all = tokenizer.control_tokens();
  SpecialTokens tokens{};
  for (const auto& [name, token] : {std::pair{"<|startoftranscript|>", &tokens.start},
                                    {"<|startofprev|>", &tokens.previous},
                                    {"<|transcribe|>", &tokens.transcribe},
                                    {"<|translate|>", &tokens.translate},
                                    {"<|notimestamps|>", &tokens.no_timestamps}}) {
    if (!all.contains(name)) return BadInput("the tokenizer lacks Whisper's token ", name);
    *token = all.at(name);
  }
  // Older tokenizers do not list these, or list them under other names.
  tokens.end = tokens.start - 1;
  tokens.no_speech = tokens.no_timestamps - 1;
  tokens.first_timestamp = tokens.no_timestamps + 1;
  tokens.last_timestamp = tokens.first_timestamp + frames;
  for (const auto& [name, token] : all) {
    if (is_multilingual && token > tokens.start && token < tokens.translate)
      tokens.languages[name.substr(2, name.size() - 4)] = token;
  }
  if (tokens.end < 1 || tokens.no_timestamps <= tokens.start ||
      (is_multilingual && tokens.languages.empty()))
    return BadInput("the tokenizer's special tokens are not in Whisper's order");
  return tokens;
}

absl::StatusOr<std::string> SpecialTokens::LanguageCode(std::string_view name) const {
  const std::string lower = absl::AsciiStrToLower(SingleSpaced(name));
  std::string code = icu::Locale(lower.c_str()).getLanguage();
  for (const std::string& key : {code, lower}) {
    if (other_names.contains(key)) code = other_names.at(key);
  }
  if (languages.empty()) {
    if (code == "en" || lower == "english") return "en";
    return BadInput("this model knows English alone, and not ", Quoted(name));
  }
  if (languages.contains(code)) return code;
  for (const auto& [known, token] : languages) {
    if (EnglishName(known) == lower) return known;
  }
  return BadInput("this model does not know the language ", Quoted(name), "; it has ",
                  absl::StrJoin(languages, " ",
                                [](std::string* out, const auto& entry) { *out += entry.first; }),
                  ". To teach it a new one, give the nearest of these as --language");
}

Tokens SpecialTokens::Prefix(const std::string& language, bool translates,
                             bool has_timestamps) const {
  Tokens prefix;
  if (!languages.empty())
    prefix = {language.empty() ? languages.begin()->second : languages.at(language),
              translates ? translate : transcribe};
  if (!has_timestamps) prefix.push_back(no_timestamps);
  return prefix;
}

Tokens SpecialTokens::WithoutTimestamps(Tokens tokens) const {
  std::erase_if(tokens, [&](int token) { return IsTimestamp(token); });
  return tokens;
}

}  // namespace lockstep
