#include "eval/metrics/rouge_tokens.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <utf8proc.h>

#include <algorithm>

#include "base/text/text.h"
#include "eval/metrics/porter_stemmer.h"

namespace lockstep {
namespace {

// Thai and Lao, Myanmar, Khmer, ideographic marks and kana, and the blocks of Han.
constexpr std::pair<int32_t, int32_t> kUnspacedScripts[] = {
    {0x0e00, 0x0eff}, {0x1000, 0x109f}, {0x1780, 0x17ff},  {0x3005, 0x30ff},
    {0x3400, 0x9fff}, {0xf900, 0xfaff}, {0x20000, 0x3ffff}};

template <typename Finish>
void ReadAscii(std::string_view text, std::string& token, const Finish& finish) {
  // The two characters beyond ASCII whose lower case has an ASCII letter.
  std::string lowered;
  if (text.find('\xc4') != std::string_view::npos || text.find('\xe2') != std::string_view::npos) {
    text = lowered = absl::StrReplaceAll(text, {{"\u0130", "i\u0307"}, {"\u212a", "k"}});
  }
  for (const char byte : text) {
    absl::ascii_isalnum(byte) ? token.push_back(absl::ascii_tolower(byte)) : finish();
  }
}

template <typename Finish>
void ReadUnicode(std::string_view text, std::string& token, const Finish& finish) {
  const std::string folded = Folded(text);
  bool after_unspaced = false;
  for (const std::string_view character : Characters(folded)) {
    int32_t code_point = 0;
    utf8proc_iterate(reinterpret_cast<const uint8_t*>(character.data()), std::ssize(character),
                     &code_point);
    const char kind = code_point < 0 ? 'C' : utf8proc_category_string(code_point)[0];
    if (kind == 'L' || kind == 'N') {
      const bool unspaced = std::ranges::any_of(kUnspacedScripts, [&](const auto& range) {
        return code_point >= range.first && code_point <= range.second;
      });
      if (std::exchange(after_unspaced, unspaced) || unspaced) finish();
      token += character;
    } else if (kind == 'M' && !token.empty()) {
      token += character;
    } else {
      finish();
    }
  }
}

}  // namespace

void ForEachRougeToken(std::string_view text, RougeTokenizer tokenizer, bool stem,
                       absl::FunctionRef<void(const std::string&)> visit) {
  std::string token;
  const auto finish = [&] {
    if (token.empty()) return;
    if (stem && token.size() > 3 &&
        (tokenizer == RougeTokenizer::kAscii || std::ranges::all_of(token, absl::ascii_isascii))) {
      PorterStem(token);
    }
    visit(token);
    token.clear();
  };
  tokenizer == RougeTokenizer::kAscii ? ReadAscii(text, token, finish)
                                      : ReadUnicode(text, token, finish);
  finish();
}

}  // namespace lockstep
