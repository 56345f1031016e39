#include "data/tokenizers/added_tokens.h"

#include <absl/container/flat_hash_map.h>
#include <unicode/uchar.h>
#include <unicode/utf8.h>

#include <array>
#include <set>

#include "base/setting.h"
#include "base/text/text.h"

namespace lockstep {
namespace {

constexpr size_t kMaxTokenBytes = 1024;

struct AddedToken {
  int id = kNoToken;
  std::string content;
  bool special = false;
  bool single_word = false;  // It does not count within a word.
  // These take the white space on that side into the token.
  bool lstrip = false;
  bool rstrip = false;
};

// Each removes a character from that end of `text`, and returns it. The result is negative if there
// is none.
UChar32 TakeFirst(std::string_view& text) {
  UChar32 character = U_SENTINEL;
  int32_t end = 0;
  // NOLINTNEXTLINE(bugprone-inc-dec-in-conditions): that is within ICU's macro.
  if (!text.empty()) U8_NEXT(text.data(), end, static_cast<int32_t>(text.size()), character);
  text.remove_prefix(end);
  return character;
}

UChar32 TakeLast(std::string_view& text) {
  UChar32 character = U_SENTINEL;
  auto start = static_cast<int32_t>(text.size());
  if (!text.empty()) U8_PREV(text.data(), 0, start, character);
  text = text.substr(0, start);
  return character;
}

void StripSpaces(std::string_view& text, UChar32 (*take)(std::string_view&)) {
  for (std::string_view rest = text; u_isUWhiteSpace(take(rest)) != 0;) text = rest;
}

bool IsOfAWord(UChar32 character) {
  return u_isUAlphabetic(character) != 0 ||
         (U_GET_GC_MASK(character) & (U_GC_M_MASK | U_GC_ND_MASK | U_GC_PC_MASK)) != 0;
}

class AddedTokens final : public Tokenizer {
 public:
  AddedTokens(std::unique_ptr<Tokenizer> base, FileContents files)
      : base_(std::move(base)), size_(base_->size()) {
    files_ = std::move(files);
    unknown_ = base_->unknown();
    end_ = base_->end();
  }

  absl::Status Add(const Json& json) {
    AddedToken token;
    RETURN_IF_ERROR(SetFromKeys({{"id", InRange(token.id, 0, kMaxTokenId)},
                                 {"content", token.content},
                                 {"special", token.special},
                                 {"single_word", token.single_word},
                                 {"lstrip", token.lstrip},
                                 {"rstrip", token.rstrip}},
                                json));
    if (token.id == kNoToken || token.content.empty() || token.content.size() > kMaxTokenBytes)
      return BadInput("it needs an id, and a content of 1 to ", kMaxTokenBytes, " bytes");
    const bool is_control = IsControlToken(token.content);
    if (is_control) control_tokens_.emplace(token.content, token.id);
    if (!spellings_.emplace(token.id, token.special || is_control ? "" : token.content).second ||
        is_control)
      return absl::OkStatus();
    size_ = std::max(size_, token.id + 1);
    lengths_[static_cast<unsigned char>(token.content[0])].insert(token.content.size());
    by_content_.emplace(token.content, token);
    return absl::OkStatus();
  }

  int size() const override { return size_; }

  Tokens Encode(std::string_view text) const override {
    Tokens tokens;
    const auto encode = [&](std::string_view plain) {
      std::ranges::copy(base_->Encode(plain), std::back_inserter(tokens));
    };
    size_t done = 0;
    for (size_t at = 0; at < text.size();) {
      const AddedToken* token = LongestAt(text.substr(at));
      if (token == nullptr) {
        ++at;
        continue;
      }
      std::string_view before = text.substr(0, at);
      at += token->content.size();
      std::string_view after = text.substr(at);
      if (std::string_view left = before, right = after;
          token->single_word && (IsOfAWord(TakeLast(left)) || IsOfAWord(TakeFirst(right))))
        continue;
      before.remove_prefix(done);
      if (token->lstrip) StripSpaces(before, TakeLast);
      if (token->rstrip) StripSpaces(after, TakeFirst);
      encode(before);
      tokens.push_back(token->id);
      at = done = text.size() - after.size();
    }
    encode(text.substr(done));
    return tokens;
  }

  std::string Spelling(int token) const override {
    return spellings_.contains(token) ? spellings_.at(token) : base_->Spelling(token);
  }
  std::string Tidy(std::string_view spelled) const override { return base_->Tidy(spelled); }

 private:
  const AddedToken* LongestAt(std::string_view text) const {
    for (const size_t length : lengths_[static_cast<unsigned char>(text[0])]) {
      const auto found = by_content_.find(text.substr(0, length));
      if (found != by_content_.end()) return &found->second;
    }
    return nullptr;
  }

  std::unique_ptr<Tokenizer> base_;
  int size_;
  absl::flat_hash_map<int, std::string> spellings_;
  absl::flat_hash_map<std::string, AddedToken> by_content_;
  std::array<std::set<size_t, std::greater<>>, 256>
      lengths_;  // The tokens' lengths by their first byte.
};

}  // namespace

TokenizerOr WithAddedTokens(std::unique_ptr<Tokenizer> base, const Json& added,
                            FileContents files) {
  auto tokenizer = std::make_unique<AddedTokens>(std::move(base), std::move(files));
  for (const Json& token : added)
    RETURN_IF_ERROR(At("the added token " + QuotedValue(token), tokenizer->Add(token)));
  return tokenizer;
}

}  // namespace lockstep
