#include "base/text/text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <unicode/unistr.h>
#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <utility>

#include "base/status.h"

namespace lockstep {
namespace {

constexpr int32_t kInvalid = -1;

struct Character {
  std::string_view bytes;
  int32_t code_point;
};

// Removes the first character of `text`.
Character Take(std::string_view& text) {
  int32_t code_point = kInvalid;
  const auto size = utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()),
                                     std::ssize(text), &code_point);
  const std::string_view bytes = text.substr(0, std::max<ptrdiff_t>(size, 1));
  text.remove_prefix(bytes.size());
  return {bytes, size > 0 ? code_point : kInvalid};
}

bool IsAsciiSpace(uint8_t byte) {
  return byte == ' ' || static_cast<uint8_t>(byte - '\t') <= '\r' - '\t';
}

bool IsSpace(int32_t code_point) {
  if (code_point < 0x80) return IsAsciiSpace(code_point);
  const utf8proc_category_t category = utf8proc_category(code_point);
  return code_point == 0x85 || category == UTF8PROC_CATEGORY_ZS ||
         category == UTF8PROC_CATEGORY_ZL || category == UTF8PROC_CATEGORY_ZP;
}

std::string Normalized(std::string_view text, int options) {
  uint8_t* bytes = nullptr;
  const auto size =
      utf8proc_map(reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text), &bytes,
                   static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE | options));
  const std::unique_ptr<uint8_t, void (*)(void*)> owner(bytes, std::free);
  return size < 0 ? std::string(text) : std::string(bytes, bytes + size);
}

// Without an early exit, so that the compiler uses vectors.
bool IsAscii(std::string_view text) {
  uint8_t all = 0;
  for (const uint8_t byte : text) all |= byte;
  return all < 0x80;
}

std::vector<std::string_view> AsciiWords(std::string_view text) {
  std::vector<std::string_view> words(CountWords(text));
  for (auto end = text.begin(); std::string_view& word : words) {
    const auto start = std::find_if_not(end, text.end(), IsAsciiSpace);
    end = std::find_if(start, text.end(), IsAsciiSpace);
    word = {start, end};
  }
  return words;
}

}  // namespace

bool IsUtf8(std::string_view text) {
  if (IsAscii(text)) return true;
  while (!text.empty()) {
    if (Take(text).code_point == kInvalid) return false;
  }
  return true;
}

std::string AsValidUtf8(std::string_view bytes) {
  std::string text;
  icu::UnicodeString::fromUTF8(bytes).toUTF8String(text);
  return text;
}

std::vector<std::string_view> Characters(std::string_view text) {
  std::vector<std::string_view> characters;
  while (!text.empty()) characters.push_back(Take(text).bytes);
  return characters;
}

std::vector<std::string_view> Words(std::string_view text) {
  if (IsAscii(text)) return AsciiWords(text);
  std::vector<std::string_view> words;
  bool in_word = false;
  while (!text.empty()) {
    const Character next = Take(text);
    const bool continues = std::exchange(in_word, !IsSpace(next.code_point));
    if (!in_word) continue;
    if (continues) {
      words.back() = {words.back().data(), words.back().size() + next.bytes.size()};
    } else {
      words.push_back(next.bytes);
    }
  }
  return words;
}

int64_t CountWords(std::string_view text) {
  if (!IsAscii(text)) return std::ssize(Words(text));
  uint32_t words = !text.empty() && !IsAsciiSpace(text[0]) ? 1 : 0;
  for (size_t i = 1; i < text.size(); ++i)
    words += IsAsciiSpace(text[i - 1]) > IsAsciiSpace(text[i]) ? 1 : 0;
  return words;
}

bool IsBlank(std::string_view text) {
  while (!text.empty()) {
    if (!IsSpace(Take(text).code_point)) return false;
  }
  return true;
}

std::string_view TakePiece(std::string_view& text, size_t max_bytes) {
  size_t end = text.size() <= max_bytes ? text.size() : text.rfind(' ', max_bytes);
  if (!text.empty() && (end == 0 || end == std::string_view::npos)) {
    for (end = max_bytes; (text[end] & 0xc0) == 0x80;) --end;
  }
  return std::exchange(text, text.substr(end)).substr(0, end);
}

std::string SingleSpaced(std::string_view text) { return absl::StrJoin(Words(text), " "); }

std::string Composed(std::string text) {
  if (!IsAscii(text)) text = Normalized(text, 0);
  return text;
}

std::string Folded(std::string_view text) {
  return Normalized(text, UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE);
}

absl::Status CheckScorable(std::string_view text) {
  constexpr size_t kMaxBytes = 64 << 10;
  if (text.size() <= kMaxBytes) return absl::OkStatus();
  return BadInput("longer than the limit of ", kMaxBytes, " bytes");
}

int64_t DisplayWidth(std::string_view text) {
  int64_t width = 0;
  while (!text.empty()) width += utf8proc_charwidth(Take(text).code_point);
  return width;
}

std::string Printable(std::string_view text) {
  std::string printable;
  while (!text.empty()) {
    const Character next = Take(text);
    if (next.code_point != kInvalid && utf8proc_category(next.code_point) != UTF8PROC_CATEGORY_CC) {
      printable += next.bytes;
      continue;
    }
    for (const unsigned char byte : next.bytes) absl::StrAppendFormat(&printable, "\\x%02x", byte);
  }
  return printable;
}

std::string QuotedList(std::span<const std::string> texts) {
  constexpr size_t kMaxListed = 20;
  std::string list;
  for (const std::string& text : texts.first(std::min(texts.size(), kMaxListed)))
    absl::StrAppend(&list, list.empty() ? "" : ", ", Quoted(text));
  if (texts.size() > kMaxListed)
    absl::StrAppend(&list, " and ", texts.size() - kMaxListed, " more");
  return list;
}

std::string Quoted(std::string_view text) {
  constexpr int kMaxCharacters = 120;
  std::string_view rest = text;
  for (int i = 0; i < kMaxCharacters && !rest.empty(); ++i) Take(rest);
  text.remove_suffix(rest.size());
  return absl::StrCat("'", Printable(text), rest.empty() ? "'" : "'...");
}

std::string ShellWord(std::string_view text) {
  const auto is_plain = [](char byte) {
    return absl::ascii_isalnum(byte) || absl::StrContains("/._-+", byte);
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  return absl::StrCat("'", absl::StrReplaceAll(text, {{"'", R"('\'')"}}), "'");
}

}  // namespace lockstep
