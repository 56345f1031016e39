#include "data/tokenizers/tokenizer.h"

#include <absl/strings/str_replace.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/text/text.h"

namespace lockstep {
namespace {

std::string WithoutUnknownTags(std::string_view text) {
  return absl::StrReplaceAll(text, {{"<unk>", ""}, {"<UNK>", ""}});
}

}  // namespace

std::string Tokenizer::Decode(std::span<const int> tokens) const {
  std::string text;
  for (const int token : tokens) text += Spelling(token);
  return Tidy(text);
}

std::string Tokenizer::Tidy(std::string_view spelled) const { return SingleSpaced(spelled); }

bool IsControlToken(std::string_view name) {
  constexpr std::array kNames = {"<s>", "</s>", "<pad>", "<unk>", "<mask>"};
  return std::ranges::count(kNames, name) > 0 || name.starts_with("<extra_id_") ||
         (name.starts_with("<|") && name.ends_with("|>"));
}

int64_t CountUnknowns(const Tokenizer& tokenizer, std::string_view text) {
  return std::ranges::count(tokenizer.Encode(WithoutUnknownTags(text)), tokenizer.unknown());
}

std::vector<std::string> UnknownUnits(const Tokenizer& tokenizer, std::string_view text) {
  const std::string plain = WithoutUnknownTags(text);
  std::set<std::string> units;
  for (const std::string_view unit : tokenizer.has_pieces() ? Words(plain) : Characters(plain)) {
    if (std::ranges::count(tokenizer.Encode(unit), tokenizer.unknown()) > 0) units.emplace(unit);
  }
  return {units.begin(), units.end()};
}

std::vector<std::string> UnknownCharacters(const Tokenizer& tokenizer,
                                           std::span<const std::string> texts) {
  std::set<std::string, std::less<>> all;
  for (const std::string& text : texts) {
    const std::string plain = WithoutUnknownTags(text);
    for (const std::string_view character : Characters(plain)) all.emplace(character);
  }
  std::erase_if(all, [&](const std::string& each) { return CountUnknowns(tokenizer, each) == 0; });
  return {all.begin(), all.end()};
}

}  // namespace lockstep
