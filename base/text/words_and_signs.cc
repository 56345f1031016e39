#include "base/text/words_and_signs.h"

#include <utf8proc.h>

#include <algorithm>
#include <utility>

#include "base/text/text.h"

namespace lockstep {
namespace {

// Thai and Lao, Myanmar, Khmer, ideographic marks and kana, and the blocks of Han.
constexpr std::pair<int32_t, int32_t> kUnspacedScripts[] = {
    {0x0e00, 0x0eff}, {0x1000, 0x109f}, {0x1780, 0x17ff},  {0x3005, 0x30ff},
    {0x3400, 0x9fff}, {0xf900, 0xfaff}, {0x20000, 0x3ffff}};

}  // namespace

void ForEachWordOrSign(std::string_view text,
                       absl::FunctionRef<void(std::string_view, bool)> visit) {
  std::string_view word;
  const auto finish = [&] {
    if (!word.empty()) visit(std::exchange(word, {}), true);
  };
  bool after_unspaced = false;
  for (const std::string_view character : Characters(text)) {
    int32_t code_point = 0;
    utf8proc_iterate(reinterpret_cast<const uint8_t*>(character.data()), std::ssize(character),
                     &code_point);
    const char kind = code_point < 0 ? 'C' : utf8proc_category_string(code_point)[0];
    if (kind == 'L' || kind == 'N') {
      const bool unspaced = std::ranges::any_of(kUnspacedScripts, [&](const auto& range) {
        return code_point >= range.first && code_point <= range.second;
      });
      if (std::exchange(after_unspaced, unspaced) || unspaced) finish();
    } else if (kind != 'M' || word.empty()) {
      finish();
      if (!IsBlank(character)) visit(character, false);
      continue;
    }
    word = {character.data() - word.size(), word.size() + character.size()};
  }
  finish();
}

}  // namespace lockstep
