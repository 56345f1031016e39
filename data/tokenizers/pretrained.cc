#include "data/tokenizers/pretrained.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>

#include <array>
#include <set>

#include "base/json.h"
#include "base/status.h"
#include "base/text/lines.h"
#include "base/text/text.h"
#include "data/tokenizers/added_tokens.h"
#include "data/tokenizers/byte_pairs.h"
#include "data/tokenizers/text_rules.h"
#include "data/tokenizers/unigram.h"
#include "data/tokenizers/vocabulary_training.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

constexpr std::array kTokenizerFiles = {
    "tokenizer.json",    "spiece.model",          "vocab.json",
    "merges.txt",        "tokenizer_config.json", "special_tokens_map.json",
    "added_tokens.json", "chat_template.jinja"};

struct TokenizerFolder {
  // A file that is absent counts as an empty object.
  absl::StatusOr<Json> Read(const std::string& name) const {
    return files.contains(name) ? At((path / name).string(), ParseLargeJsonObject(files.at(name)))
                                : Json::object();
  }

  fs::path path;
  FileContents files;
};

// Returns what the folder's tokenizer.json would be.
absl::StatusOr<Json> FromVocabularyAndMerges(const TokenizerFolder& folder) {
  Json json = {{"pre_tokenizer", {{"type", "ByteLevel"}, {"add_prefix_space", false}}}};
  ASSIGN_OR_RETURN(Json vocabulary, folder.Read("vocab.json"));
  Json merges = Json::array();
  const fs::path path = folder.path / "merges.txt";
  RETURN_IF_ERROR(ForEachLine(path, [&](std::string_view line, int64_t) {
    if (!line.starts_with("#version")) merges.push_back(absl::StripAsciiWhitespace(line));
    return absl::OkStatus();
  }));
  if (merges.empty()) return BadInput(path.string(), ": it has no merges");
  json["model"] = {{"vocab", std::move(vocabulary)}, {"merges", std::move(merges)}};
  return json;
}

// Adds the added tokens of the older files to `list`, in the form that tokenizer.json has.
absl::Status AddOlderTokens(const TokenizerFolder& folder, Json& config, Json& list) {
  for (const auto& [id, token] : config["added_tokens_decoder"].items()) {
    if (token.is_object()) list.emplace_back(token)["id"] = ValueOfText(id);
  }
  ASSIGN_OR_RETURN(Json roles, folder.Read("special_tokens_map.json"));
  std::set<std::string> special;
  for (const Json* file : {&config, &roles}) {
    for (const Json& token : file->value("additional_special_tokens", Json()))
      special.insert(AsText(HasField(token, "content") ? token["content"] : token));
  }
  ASSIGN_OR_RETURN(const Json ids, folder.Read("added_tokens.json"));
  for (const auto& [content, id] : ids.items())
    list.push_back({{"id", id}, {"content", content}, {"special", special.contains(content)}});
  return absl::OkStatus();
}

TokenizerOr FromJson(Json json, Json& config) {
  Json& model = json["model"];
  if (HasField(model, "vocab") && model["vocab"].is_array())
    return UnigramFromJson(std::move(json), config["clean_up_tokenization_spaces"] == true);
  if (!HasField(model, "merges") || !model["merges"].is_array() || !model["vocab"].is_object())
    return BadInput(
        "it is neither a unigram nor a BPE tokenizer, which are the kinds that Lockstep reads");
  const Json adds_space = config["add_prefix_space"];
  return BytePairsFromJson(std::move(json), adds_space.is_boolean()
                                                ? std::optional(adds_space.get<bool>())
                                                : std::nullopt);
}

TokenizerOr Parse(TokenizerFolder folder) {
  const auto has = [&](const char* name) { return folder.files.contains(name); };
  const auto path = [&](const char* name) { return (folder.path / name).string(); };
  ASSIGN_OR_RETURN(Json config, folder.Read("tokenizer_config.json"));
  Json added = Json::array();
  std::unique_ptr<Tokenizer> base;
  if (has("tokenizer.json")) {
    ASSIGN_OR_RETURN(Json json, folder.Read("tokenizer.json"));
    if (json["added_tokens"].is_array()) added = std::move(json["added_tokens"]);
    ASSIGN_OR_RETURN(base, At(path("tokenizer.json"), FromJson(std::move(json), config)));
  } else if (has("spiece.model")) {
    ASSIGN_OR_RETURN(base, At(path("spiece.model"),
                              UnigramFromModel(folder.files["spiece.model"],
                                               config["clean_up_tokenization_spaces"] == true)));
  } else if (has("vocab.json") && has("merges.txt")) {
    ASSIGN_OR_RETURN(Json json, FromVocabularyAndMerges(folder));
    ASSIGN_OR_RETURN(
        base, At(path("vocab.json") + " with merges.txt", FromJson(std::move(json), config)));
  } else {
    return BadInput(folder.path.string(),
                    " has neither tokenizer.json nor spiece.model, nor vocab.json with merges.txt; "
                    "save the model's tokenizer there too");
  }
  RETURN_IF_ERROR(AddOlderTokens(folder, config, added));
  return At(folder.path.string(), WithAddedTokens(std::move(base), added, std::move(folder.files)));
}

// They become pieces and not added tokens, after which a word would start anew.
absl::Status AddPieces(std::span<const std::string> pieces, TokenizerFolder& folder) {
  FileContents& files = folder.files;
  if (!files.contains("tokenizer.json")) {
    ASSIGN_OR_RETURN(files["spiece.model"], WithAddedPieces(files["spiece.model"], pieces));
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(Json json, folder.Read("tokenizer.json"));
  Json& vocabulary = json["model"]["vocab"];
  if (!vocabulary.is_array()) return BadInput("only a unigram tokenizer, such as T5's, can grow");
  double least = 0;
  for (const Json& entry : vocabulary) least = std::min(least, entry[1].get<double>());
  for (const std::string& piece : pieces) vocabulary.push_back(Json::array({piece, least}));
  files["tokenizer.json"] = JsonLine(json);
  files.erase("spiece.model");
  return absl::OkStatus();
}

}  // namespace

TokenizerOr LoadTokenizer(const fs::path& folder) {
  ASSIGN_OR_RETURN(FileContents files, ReadFiles(folder, kTokenizerFiles));
  return Parse({folder, std::move(files)});
}

std::vector<std::string> MissingPieces(const Tokenizer& tokenizer,
                                       std::span<const std::string> texts) {
  std::vector<std::string> characters = UnknownCharacters(tokenizer, texts);
  characters.push_back(TextRules{.nfkc = true}.Apply(absl::StrJoin(characters, " ")));
  return UnknownCharacters(tokenizer, characters);
}

TokenizerOr LoadGrownTokenizer(const fs::path& path, std::span<const std::string> pieces) {
  ASSIGN_OR_RETURN(FileContents files, ReadFiles(path, kTokenizerFiles));
  TokenizerFolder folder{path, std::move(files)};
  RETURN_IF_ERROR(At(path.string(), AddPieces(pieces, folder)));
  ASSIGN_OR_RETURN(std::unique_ptr<Tokenizer> tokenizer, Parse(std::move(folder)));
  // An added token may have an id after the vocabulary's last.
  for (int id = tokenizer->size() - std::ssize(pieces); const std::string& piece : pieces) {
    if (tokenizer->Spelling(id++) == piece) continue;
    return BadInput(path.string(), ": the tokenizer cannot take ", Quoted(piece),
                    ", because its added tokens have the ids that new pieces would get");
  }
  return tokenizer;
}

absl::StatusOr<FileContents> MissingTokenizerJson(const fs::path& path) {
  if (Exists(path / "tokenizer.json")) return FileContents();
  ASSIGN_OR_RETURN(FileContents files, ReadFiles(path, kTokenizerFiles));
  const TokenizerFolder folder{path, std::move(files)};
  ASSIGN_OR_RETURN(Json json, FromVocabularyAndMerges(folder));
  ASSIGN_OR_RETURN(Json config, folder.Read("tokenizer_config.json"));
  Json listed = Json::array();
  RETURN_IF_ERROR(AddOlderTokens(folder, config, listed));
  std::map<int, Json> by_id;
  for (const Json& token : listed) {
    Json whole = {{"single_word", false},
                  {"lstrip", false},
                  {"rstrip", false},
                  {"normalized", false},
                  {"special", true}};
    whole.update(token);
    by_id.emplace(token["id"], whole);
  }
  for (const auto& [id, token] : by_id) json["added_tokens"].push_back(token);
  json["pre_tokenizer"]["trim_offsets"] = true;
  json["decoder"] = json["pre_tokenizer"];
  json["model"]["type"] = "BPE";
  return FileContents{{"tokenizer.json", JsonLine(json)}};
}

TokenizerOr TrainTokenizer(const std::vector<std::string>& texts, int64_t size) {
  ASSIGN_OR_RETURN(
      const std::string model,
      TrainSentencePiece(texts, size, {{"pad_id", "0"}, {"eos_id", "1"}, {"unk_id", "2"}}));
  const Json config = {{"tokenizer_class", "T5Tokenizer"}, {"extra_ids", 0}};
  return Parse({"", {{"spiece.model", model}, {"tokenizer_config.json", JsonLine(config)}}});
}

}  // namespace lockstep
