#include "data/tokenizers/byte_pairs.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_split.h>

#include <array>
#include <queue>

#include "base/status.h"
#include "base/text/text.h"
#include "data/tokenizers/word_splitter.h"

namespace lockstep {
namespace {

// The files write each byte as a printable character: as itself if it is one, or else as the next
// unused character from U+0100 on.
std::array<std::string, 256> ByteSymbols() {
  std::array<std::string, 256> symbols;
  for (int byte = 0, spare = 256; byte < 256; ++byte) {
    const bool is_printable = (byte > 32 && byte < 127) || (byte > 160 && byte != 173);
    icu::UnicodeString(static_cast<UChar32>(is_printable ? byte : spare++))
        .toUTF8String(symbols[byte]);
  }
  return symbols;
}

// Older files write a merge as "a b", and newer ones as ["a", "b"].
absl::StatusOr<std::pair<std::string_view, std::string_view>> PiecesOf(const Json& merge) {
  if (merge.is_string())
    return std::pair<std::string_view, std::string_view>(
        absl::StrSplit(merge.get_ref<const std::string&>(), absl::MaxSplits(' ', 1)));
  if (!merge.is_array() || merge.size() != 2 || !merge[0].is_string() || !merge[1].is_string())
    return BadInput("the merge ", QuotedValue(merge), " is not two pieces");
  return std::pair<std::string_view, std::string_view>(merge[0].get_ref<const std::string&>(),
                                                       merge[1].get_ref<const std::string&>());
}

class BytePairs final : public Tokenizer {
 public:
  BytePairs(WordSplitter splitter, bool composes)
      : splitter_(std::move(splitter)), composes_(composes) {}

  absl::Status Read(const Json& vocabulary, const Json& merges, bool takes_whole_words) {
    Ids ids;
    for (const auto& [piece, id] : vocabulary.get_ref<const Json::object_t&>()) {
      const absl::Status valid = CheckNumber("its id", id, /*is_integer=*/true, 0, kMaxTokenId);
      if (!valid.ok()) return At(Quoted(piece), valid);
      spellings_.resize(std::max(spellings_.size(), id.get<size_t>() + 1));
      ids.emplace(piece, id.get<int>());
    }
    const auto find = [&](std::string_view piece) {
      return ids.contains(piece) ? ids.at(piece) : kNoToken;
    };
    end_ = find("</s>");
    size_ = end_ + 1;
    const std::array<std::string, 256> symbols = ByteSymbols();
    absl::flat_hash_map<std::string_view, char> bytes;
    for (size_t byte = 0; byte < symbols.size(); ++byte) {
      bytes[symbols[byte]] = static_cast<char>(byte);
      byte_tokens_[byte] = find(symbols[byte]);
      size_ = std::max(size_, byte_tokens_[byte] + 1);
    }
    for (const auto& [piece, id] : ids) {
      if (IsControlToken(piece)) continue;
      for (const std::string_view symbol : Characters(piece))
        spellings_[id] += bytes.contains(symbol) ? std::string_view(&bytes.at(symbol), 1) : symbol;
      if (!takes_whole_words) continue;
      whole_words_.emplace(spellings_[id], id);
      size_ = std::max(size_, id + 1);
    }
    return ReadMerges(merges, ids);
  }

  int size() const override { return size_; }

  Tokens Encode(std::string_view text) const override {
    Tokens tokens;
    splitter_.ForEachWord(composes_ ? Composed(std::string(text)) : text,
                          [&](std::string_view word) { AppendWord(word, tokens); });
    return tokens;
  }

  std::string Spelling(int token) const override {
    return token < std::ssize(spellings_) ? spellings_[token] : "";
  }
  std::string Tidy(std::string_view spelled) const override { return AsValidUtf8(spelled); }

 private:
  using Ids = absl::flat_hash_map<std::string_view, int>;
  struct Merge {
    int rank;
    int token;
  };

  absl::Status ReadMerges(const Json& merges, const Ids& ids) {
    for (int rank = 0; const Json& merge : merges) {
      ASSIGN_OR_RETURN(const auto pieces, PiecesOf(merge));
      const std::string joined = absl::StrCat(pieces.first, pieces.second);
      if (!ids.contains(pieces.first) || !ids.contains(pieces.second) || !ids.contains(joined))
        return BadInput("the merge ", QuotedValue(merge),
                        " needs a piece that the vocabulary lacks");
      if (IsControlToken(joined)) continue;
      merges_[std::pair(ids.at(pieces.first), ids.at(pieces.second))] = {rank++, ids.at(joined)};
      size_ = std::max(size_, ids.at(joined) + 1);
    }
    return absl::OkStatus();
  }

  // Applies the merge of the lowest rank, at its leftmost place, until none is left.
  void AppendWord(std::string_view word, Tokens& tokens) const {
    if (const auto whole = whole_words_.find(word); whole != whole_words_.end())
      return tokens.push_back(whole->second);
    struct Part {
      int token;  // It is kNoToken once the part has been merged into the one before it.
      int before;
      int after;
    };
    std::vector<Part> parts;
    for (const unsigned char byte : word) {
      // Some vocabularies lack a few control bytes, which are then left out.
      const int place = static_cast<int>(parts.size());
      if (byte_tokens_[byte] != kNoToken)
        parts.push_back({byte_tokens_[byte], place - 1, place + 1});
    }
    const auto merge_at = [&](int place) -> const Merge* {
      if (place < 0 || parts[place].after == std::ssize(parts)) return nullptr;
      const auto found =
          merges_.find(std::pair(parts[place].token, parts[parts[place].after].token));
      return found == merges_.end() ? nullptr : &found->second;
    };
    using RankAndPlace = std::pair<int, int>;
    std::priority_queue<RankAndPlace, std::vector<RankAndPlace>, std::greater<>> queue;
    const auto offer = [&](int place) {
      if (const Merge* merge = merge_at(place)) queue.emplace(merge->rank, place);
    };
    for (int place = 0; place < std::ssize(parts); ++place) offer(place);
    while (!queue.empty()) {
      const auto [rank, place] = queue.top();
      queue.pop();
      const Merge* merge = merge_at(place);
      if (merge == nullptr || merge->rank != rank) continue;
      Part& second = parts[parts[place].after];
      second.token = kNoToken;
      parts[place].token = merge->token;
      parts[place].after = second.after;
      if (second.after < std::ssize(parts)) parts[second.after].before = place;
      offer(parts[place].before);
      offer(place);
    }
    for (const Part& part : parts) {
      if (part.token != kNoToken) tokens.push_back(part.token);
    }
  }

  WordSplitter splitter_;
  bool composes_;
  absl::flat_hash_map<std::string, int> whole_words_;  // These need no merges.
  std::array<int, 256> byte_tokens_{};
  absl::flat_hash_map<std::pair<int, int>, Merge> merges_;
  std::vector<std::string> spellings_;
  int size_ = 0;
};

}  // namespace

TokenizerOr BytePairsFromJson(Json tokenizer_json, std::optional<bool> adds_space) {
  const bool composes = HasField(tokenizer_json, "normalizer");
  if (composes && tokenizer_json["normalizer"] != Json{{"type", "NFC"}})
    return BadInput("a normalizer other than NFC is not supported with byte-level BPE");
  Json& model = tokenizer_json["model"];
  for (const char* key : {"dropout", "continuing_subword_prefix", "end_of_word_suffix"}) {
    if (HasField(model, key) && model[key] != false && model[key] != 0 && model[key] != Json(""))
      return BadInput("\"", key, "\" is not supported with the value ", QuotedValue(model[key]));
  }
  ASSIGN_OR_RETURN(WordSplitter splitter,
                   WordSplitter::Parse(tokenizer_json["pre_tokenizer"], adds_space));
  auto tokenizer = std::make_unique<BytePairs>(std::move(splitter), composes);
  ASSIGN_OR_RETURN(const bool takes_whole_words, BooleanField(model, "ignore_merges", false));
  RETURN_IF_ERROR(tokenizer->Read(model["vocab"], model["merges"], takes_whole_words));
  return tokenizer;
}

}  // namespace lockstep
