#include "eval/metrics/rouge_tokens.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include <algorithm>

#include "base/text/text.h"
#include "base/text/words_and_signs.h"
#include "eval/metrics/porter_stemmer.h"

namespace lockstep {
namespace {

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
  ForEachWordOrSign(Folded(text), [&](std::string_view piece, bool is_word) {
    if (is_word) token = piece;
    finish();
  });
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
