#include "data/tokenizers/vocabulary.h"

#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <sentencepiece_processor.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/file.h"
#include "base/json.h"
#include "base/status.h"
#include "base/text/text.h"
#include "data/tokenizers/vocabulary_training.h"

namespace lockstep {
namespace {

constexpr int kBlank = 0;
constexpr int kUnknown = 1;
constexpr const char* kBlankName = "<blank>";
constexpr const char* kUnknownName = "<unk>";

class CharacterVocabulary final : public Tokenizer {
 public:
  static TokenizerOr Build(const std::vector<std::string>& texts) {
    std::set<std::string_view> characters;
    for (const std::string& text : texts) {
      for (const std::string_view character : Characters(text)) characters.insert(character);
    }
    std::vector<std::string> tokens{kBlankName, kUnknownName};
    tokens.insert(tokens.end(), characters.begin(), characters.end());
    return std::make_unique<CharacterVocabulary>(std::move(tokens));
  }

  static TokenizerOr Parse(std::string_view contents, std::span<const std::string> added) {
    ASSIGN_OR_RETURN(Json file, ParseJsonObject(contents));
    Json& tokens = file["tokens"];
    if (!tokens.is_array() || tokens.size() < 2 || tokens[kBlank] != kBlankName ||
        tokens[kUnknown] != kUnknownName || !std::ranges::all_of(tokens, &Json::is_string)) {
      return BadInput("\"tokens\" must list strings, from ", kBlankName, " and ", kUnknownName);
    }
    for (const std::string& character : added) tokens.push_back(character);
    return std::make_unique<CharacterVocabulary>(tokens.get<std::vector<std::string>>());
  }

  explicit CharacterVocabulary(std::vector<std::string> tokens) : tokens_(std::move(tokens)) {
    for (int id = 0; id < size(); ++id) ids_[tokens_[id]] = id;
    files_[kCharactersFile] = JsonLine({{"tokens", tokens_}});
    blank_ = kBlank;
    unknown_ = kUnknown;
  }

  int size() const override { return static_cast<int>(tokens_.size()); }
  bool has_pieces() const override { return false; }

  std::vector<int> Encode(std::string_view text) const override {
    std::vector<int> tokens;
    for (const std::string_view character : Characters(text)) {
      const auto entry = ids_.find(character);
      tokens.push_back(entry == ids_.end() ? kUnknown : entry->second);
    }
    return tokens;
  }

  std::string Spelling(int token) const override {
    return token == kBlank     ? ""
           : token == kUnknown ? std::string(kUnknownSpelling)
                               : tokens_[token];
  }

 private:
  std::vector<std::string> tokens_;
  std::map<std::string, int, std::less<>> ids_;
};

class PieceVocabulary final : public Tokenizer {
 public:
  static TokenizerOr Build(const VocabularyOptions& options, std::vector<std::string> texts) {
    // SentencePiece learns nothing from the names of its own tokens, not even their characters.
    if (std::ranges::any_of(texts,
                            [](auto& text) { return absl::StrContains(text, kUnknownName); }))
      texts.emplace_back("<u n k>");
    const char* kind = options.units == VocabularyUnits::kWord ? "word" : "unigram";
    ASSIGN_OR_RETURN(const std::string model,
                     At("--vocabulary_size",
                        TrainSentencePiece(texts, options.size,
                                           {{"model_type", kind},
                                            // Decoding must give the transcript back as it was.
                                            {"normalization_rule_name", "identity"},
                                            {"pad_id", std::to_string(kBlank)},
                                            {"pad_piece", kBlankName},
                                            {"unk_id", std::to_string(kUnknown)},
                                            {"eos_id", "-1"}})));
    return Parse(model);
  }

  static TokenizerOr Parse(std::string_view contents) {
    auto vocabulary = std::make_unique<PieceVocabulary>();
    sentencepiece::SentencePieceProcessor& processor = vocabulary->processor_;
    if (!processor.LoadFromSerializedProto(contents).ok())
      return BadInput("not a SentencePiece model");
    if (!processor.IsControl(kBlank) || processor.unk_id() != kUnknown) {
      return BadInput("its first pieces must be ", kBlankName, " and ", kUnknownName);
    }
    vocabulary->files_[kPiecesFile] = processor.serialized_model_proto();
    vocabulary->blank_ = kBlank;
    vocabulary->unknown_ = kUnknown;
    return vocabulary;
  }

  int size() const override { return processor_.GetPieceSize(); }

  std::vector<int> Encode(std::string_view text) const override {
    return processor_.EncodeAsIds(text);
  }

  std::string Spelling(int token) const override {
    if (token == kUnknown) return absl::StrCat(" ", kUnknownSpelling, " ");
    if (processor_.IsControl(token)) return "";
    return absl::StrReplaceAll(processor_.IdToPiece(token), {{"\u2581", " "}});
  }

 private:
  sentencepiece::SentencePieceProcessor processor_;
};

}  // namespace

TokenizerOr BuildVocabulary(const VocabularyOptions& options,
                            const std::vector<std::string>& texts) {
  if (std::ranges::all_of(texts, &std::string::empty)) return BadInput("every transcript is empty");
  if (options.units == VocabularyUnits::kChar) return CharacterVocabulary::Build(texts);
  return PieceVocabulary::Build(options, texts);
}

TokenizerOr LoadVocabulary(const std::filesystem::path& folder,
                           std::span<const std::string> added) {
  const bool has_pieces = Exists(folder / kPiecesFile);
  const std::string path = folder / (has_pieces ? kPiecesFile : kCharactersFile);
  if (!Exists(path))
    return BadInput(folder.string(), " has neither ", kPiecesFile, " nor ", kCharactersFile);
  ASSIGN_OR_RETURN(const std::string contents, ReadFile(path, kMaxSmallFileBytes));
  if (!has_pieces) return At(path, CharacterVocabulary::Parse(contents, added));
  ASSIGN_OR_RETURN(const std::string model, At(path, WithAddedPieces(contents, added)));
  return At(path, PieceVocabulary::Parse(model));
}

}  // namespace lockstep
