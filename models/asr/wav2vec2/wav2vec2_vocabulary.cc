#include "models/asr/wav2vec2/wav2vec2_vocabulary.h"

#include <algorithm>
#include <iostream>
#include <map>
#include <set>

#include "base/file.h"
#include "base/json.h"
#include "base/status.h"
#include "base/text/text.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

class Wav2Vec2Vocabulary final : public Tokenizer {
 public:
  // `folder` is for messages.
  static TokenizerOr Parse(FileContents files, const fs::path& folder, int size, int blank) {
    auto vocabulary = std::make_unique<Wav2Vec2Vocabulary>();
    vocabulary->spellings_.resize(size);
    vocabulary->blank_ = blank;
    Json names = {{"unk_token", "<unk>"},
                  {"word_delimiter_token", "|"},
                  {"bos_token", "<s>"},
                  {"eos_token", "</s>"},
                  {"pad_token", "<pad>"}};
    for (const std::string name : kWav2Vec2VocabularyFiles) {
      if (!files.contains(name)) continue;
      const std::string path = folder / name;
      ASSIGN_OR_RETURN(const Json json, At(path, ParseJsonObject(files[name])));
      if (name == "vocab.json" || name == "added_tokens.json") {
        RETURN_IF_ERROR(At(path, vocabulary->AddTokens(json, /*may_exceed=*/name != "vocab.json")));
      } else {
        names.update(json);
      }
    }
    RETURN_IF_ERROR(At(folder.string(), vocabulary->AssignRoles(names)));
    vocabulary->files_ = std::move(files);
    return vocabulary;
  }

  int size() const override { return static_cast<int>(spellings_.size()); }
  bool has_pieces() const override { return false; }

  // The longest token first, since some stand for a noise: "[laugh]".
  std::vector<int> Encode(std::string_view text) const override {
    std::vector<int> tokens;
    while (!text.empty()) {
      size_t bytes = std::min(text.size(), longest_);
      while (bytes > 0 && !ids_.contains(text.substr(0, bytes))) --bytes;
      tokens.push_back(bytes > 0 ? ids_.find(text.substr(0, bytes))->second : unknown_);
      text.remove_prefix(bytes > 0 ? bytes : Characters(text.substr(0, 4))[0].size());
    }
    return tokens;
  }

  std::string Spelling(int token) const override {
    return token == kNoToken ? std::string(kUnknownSpelling) : spellings_[token];
  }

 private:
  // Added tokens often lie beyond the network's outputs.
  absl::Status AddTokens(const Json& ids, bool may_exceed) {
    constexpr size_t kMaxTokenBytes = 64;
    for (const auto& [token, value] : ids.items()) {
      ASSIGN_OR_RETURN(const int64_t id,
                       IntegerField({{"id", value}}, "id", 0, may_exceed ? INT32_MAX : size() - 1));
      if (token.size() > kMaxTokenBytes)
        return BadInput(Quoted(token), " is longer than the limit of ", kMaxTokenBytes, " bytes");
      if (id >= size()) continue;
      ids_[token] = static_cast<int>(id);
      spellings_[id] = token;
      longest_ = std::max(longest_, token.size());
    }
    return absl::OkStatus();
  }

  absl::Status AssignRoles(const Json& names) {
    if (names.value("tokenizer_class", Json()) == "Wav2Vec2PhonemeCTCTokenizer")
      return BadInput("its tokenizer writes phonemes; pass --new_vocabulary to train on text");
    const auto id_of = [&](const char* role) {
      const Json& name = names[role].contains("content") ? names[role]["content"] : names[role];
      const auto entry = name.is_string() ? ids_.find(name.get<std::string>()) : ids_.end();
      return entry == ids_.end() ? kNoToken : entry->second;
    };
    unknown_ = id_of("unk_token");
    if (unknown_ == blank_) unknown_ = kNoToken;
    if (names.value("do_lower_case", Json()) == true) {
      std::cerr << "note: the tokenizer's do_lower_case is not applied, so transcripts are in the "
                   "letter case of vocab.json, where transformers prints them in lower case\n";
    }
    if (const int pad = id_of("pad_token"); pad >= 0 && pad != blank_) {
      return BadInput(
          "the blank is ", blank_, " by config.json's pad_token_id, but ", pad,
          " by the tokenizer's pad_token; set both to the one that the model was trained with");
    }
    const int delimiter = id_of("word_delimiter_token");
    for (const int silent : {id_of("bos_token"), id_of("eos_token"), blank_}) {
      if (silent >= 0) spellings_[silent] = "";
    }
    if (unknown_ != kNoToken) spellings_[unknown_] = kUnknownSpelling;
    if (delimiter >= 0) spellings_[delimiter] = " ";
    // A transcript cannot name one of these, and so never has the blank.
    std::erase_if(ids_, [&](const auto& entry) { return spellings_[entry.second] != entry.first; });
    if (delimiter >= 0 && delimiter != blank_) ids_[" "] = delimiter;
    // As in transformers, the tag for an unclear word is the unknown token.
    for (const std::string tag : {"<unk>", "<UNK>"}) {
      if (!ids_.contains("<")) ids_.emplace(tag, unknown_);
      longest_ = std::max(longest_, tag.size());
    }
    return absl::OkStatus();
  }

  std::vector<std::string> spellings_;
  std::map<std::string, int, std::less<>> ids_;
  size_t longest_ = 1;
};

// Returns the new size. The files must have been parsed once.
absl::StatusOr<int> AddCharacters(std::span<const std::string> added, int size,
                                  FileContents& files) {
  if (added.empty()) return size;
  if (files.contains("added_tokens.json")) {
    ASSIGN_OR_RETURN(const Json taken, ParseJsonObject(files["added_tokens.json"]));
    for (const Json& id : taken) size = std::max(size, std::min(id.get<int>(), kMaxTokenId) + 1);
  }
  ASSIGN_OR_RETURN(Json ids, ParseJsonObject(files["vocab.json"]));
  for (const std::string& character : added) {
    if (!ids.emplace(character, size++).second) {
      return BadInput("the transcripts hold ", Quoted(character),
                      ", which has a special meaning in the model's vocabulary; replace it there");
    }
  }
  files["vocab.json"] = JsonLine(ids);
  return size;
}

}  // namespace

TokenizerOr LoadWav2Vec2Vocabulary(const fs::path& folder, int size, int blank,
                                   std::span<const std::string> added) {
  ASSIGN_OR_RETURN(FileContents files, ReadFiles(folder, kWav2Vec2VocabularyFiles));
  if (!files.contains("vocab.json"))
    return BadInput(
        folder.string(),
        " has no vocab.json; save the model's tokenizer there too, or train with --new_vocabulary");
  ASSIGN_OR_RETURN(size, AddCharacters(added, size, files));
  return Wav2Vec2Vocabulary::Parse(std::move(files), folder, size, blank);
}

TokenizerOr BuildWav2Vec2Vocabulary(const std::vector<std::string>& texts) {
  std::set<std::string_view> characters;
  for (const std::string& text : texts) {
    for (const std::string_view character : Characters(text)) characters.insert(character);
  }
  if (characters.empty()) return BadInput("every transcript is empty");
  const char* delimiter = characters.contains("|") ? "<space>" : "|";
  if (characters.contains("|")) {
    std::cerr << "warning: the transcripts hold '|'. transformers takes that for the space between "
                 "words, and will decode this model wrongly; replace it in the transcripts, as "
                 "with the danda '।'\n";
  }
  characters.erase(" ");
  Json ids = {{"<pad>", 0}, {"<s>", 1}, {"</s>", 2}, {"<unk>", 3}, {delimiter, 4}};
  for (const std::string_view character : characters) ids.emplace(character, ids.size());
  const Json tokenizer = {{"tokenizer_class", "Wav2Vec2CTCTokenizer"},
                          {"word_delimiter_token", delimiter}};
  return Wav2Vec2Vocabulary::Parse(
      {{"vocab.json", JsonLine(ids)}, {"tokenizer_config.json", JsonLine(tokenizer)}}, "",
      static_cast<int>(ids.size()), /*blank=*/0);
}

}  // namespace lockstep
