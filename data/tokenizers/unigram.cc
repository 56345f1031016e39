#include "data/tokenizers/unigram.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>
#include <sentencepiece_model.pb.h>
#include <sentencepiece_processor.h>

#include "base/file.h"
#include "base/json.h"
#include "base/status.h"
#include "base/text/text.h"
#include "data/tokenizers/vocabulary_training.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;
using Piece = sentencepiece::ModelProto::SentencePiece;

constexpr std::string_view kWordStart = "\u2581";

bool IsSpecial(std::string_view piece) {
  return piece == "<pad>" || piece == "</s>" || piece == "<unk>" || piece.starts_with("<extra_id_");
}

absl::Status RefuseAdded(std::string_view piece) {
  if (IsSpecial(piece)) return absl::OkStatus();
  return BadInput("has the added token ", Quoted(piece), ", and added tokens are not supported");
}

// As SentencePiece does by itself.
bool TidiesSpaces(const Json& normalizer) {
  return normalizer["type"] == "Strip" ||
         (normalizer["type"] == "Replace" &&
          normalizer.value("pattern", Json()) == Json{{"Regex", " {2,}"}});
}

// SentencePiece's table of character replacements, from among a tokenizer.json's normalizers.
absl::StatusOr<std::string> CharacterMap(const Json& normalizer) {
  std::string table;
  if (normalizer.is_null()) return table;
  ASSIGN_OR_RETURN(const std::string type, StringField(normalizer, "type"));
  if (type == "Sequence") {
    for (const Json& part : normalizer.value("normalizers", Json())) {
      ASSIGN_OR_RETURN(const std::string found, CharacterMap(part));
      if (!found.empty()) table = found;
    }
  } else if (type == "Precompiled") {
    ASSIGN_OR_RETURN(const std::string text, StringField(normalizer, "precompiled_charsmap"));
    if (!absl::Base64Unescape(text, &table)) return BadInput("its character map is not base64");
  } else if (!TidiesSpaces(normalizer)) {
    return BadInput("the normalizer ", Quoted(type), " is not supported");
  }
  return table;
}

// transformers 5 saves no spiece.model, so this writes one.
absl::StatusOr<std::string> ToSentencePiece(std::string_view tokenizer_json) {
  ASSIGN_OR_RETURN(Json tokenizer, ParseJsonObject(tokenizer_json));
  if (!tokenizer["model"].is_object() || !tokenizer["model"]["vocab"].is_array()) {
    return BadInput("not a unigram tokenizer");
  }
  for (const Json& added : tokenizer["added_tokens"]) {
    ASSIGN_OR_RETURN(const std::string content, StringField(added, "content"));
    RETURN_IF_ERROR(RefuseAdded(content));
  }
  sentencepiece::ModelProto model;
  for (const Json& entry : tokenizer["model"]["vocab"]) {
    if (!entry.is_array() || entry.size() != 2 || !entry[0].is_string() || !entry[1].is_number()) {
      return BadInput("each entry of its vocabulary must be a piece and a score");
    }
    const auto& text = entry[0].get_ref<const std::string&>();
    Piece& piece = *model.add_pieces();
    piece.set_piece(text);
    piece.set_score(entry[1].get<float>());
    piece.set_type(text == "<unk>"   ? Piece::UNKNOWN
                   : IsSpecial(text) ? Piece::CONTROL
                                     : Piece::NORMAL);
  }
  ASSIGN_OR_RETURN(const std::string table, CharacterMap(tokenizer["normalizer"]));
  model.mutable_normalizer_spec()->set_precompiled_charsmap(table);
  return model.SerializeAsString();
}

class Unigram final : public Tokenizer {
 public:
  // `folder` is for messages.
  static TokenizerOr Parse(FileContents files, const fs::path& folder) {
    auto tokenizer = std::make_unique<Unigram>();
    tokenizer->files_ = std::move(files);
    RETURN_IF_ERROR(tokenizer->ParseFiles(folder));
    return tokenizer;
  }

  int size() const override { return processor_.GetPieceSize(); }
  Tokens Encode(std::string_view text) const override;
  std::string Spelling(int token) const override;
  std::string Decode(std::span<const int> tokens) const override;

 private:
  absl::Status ParseFiles(const fs::path& folder);

  sentencepiece::SentencePieceProcessor processor_;
  bool closes_up_punctuation_ = false;
};

absl::Status Unigram::ParseFiles(const fs::path& folder) {
  const auto parse = [&](const char* name) -> absl::StatusOr<Json> {
    return files_.contains(name) ? At((folder / name).string(), ParseJsonObject(files_[name]))
                                 : Json::object();
  };
  ASSIGN_OR_RETURN(const Json added, parse("added_tokens.json"));
  for (const auto& [piece, id] : added.items()) {
    RETURN_IF_ERROR(At((folder / "added_tokens.json").string(), RefuseAdded(piece)));
  }
  ASSIGN_OR_RETURN(Json config, parse("tokenizer_config.json"));
  closes_up_punctuation_ = config["clean_up_tokenization_spaces"] == true;

  const std::string name = files_.contains("tokenizer.json") ? "tokenizer.json" : "spiece.model";
  if (!files_.contains(name)) {
    return BadInput(
        folder.string(),
        " has neither tokenizer.json nor spiece.model; save the model's tokenizer there too");
  }
  const std::string path = folder / name;
  ASSIGN_OR_RETURN(const std::string model,
                   name == "spiece.model" ? files_[name] : At(path, ToSentencePiece(files_[name])));
  if (!processor_.LoadFromSerializedProto(model).ok())
    return BadInput(path, ": not a SentencePiece model");
  unknown_ = processor_.unk_id();
  end_ = processor_.eos_id();
  if (processor_.PieceToId("<0xE3>") != unknown_)
    return BadInput(path, ": byte fallback is not supported");
  return end_ >= 0 ? absl::OkStatus() : BadInput(path, ": has no end token, </s>");
}

std::vector<int> Unigram::Encode(std::string_view text) const {
  std::vector<int> tokens = processor_.EncodeAsIds(text);
  // "LL" "L" and "L" "LL" have equal scores. SentencePiece leaves the choice to rounding, and
  // transformers puts the longer piece last.
  for (size_t next = 1; next < tokens.size(); ++next) {
    for (size_t i = next; i > 0; --i) {
      const std::string& left = processor_.IdToPiece(tokens[i - 1]);
      const std::string& right = processor_.IdToPiece(tokens[i]);
      if (left.size() <= right.size() || !left.starts_with(right) || left + right != right + left)
        break;
      std::swap(tokens[i - 1], tokens[i]);
    }
  }
  return tokens;
}

std::string Unigram::Spelling(int token) const {
  if (token >= size() || processor_.IsControl(token) || processor_.IsUnknown(token)) return "";
  return absl::StrReplaceAll(processor_.IdToPiece(token), {{kWordStart, " "}});
}

std::string Unigram::Decode(std::span<const int> tokens) const {
  std::string text;
  for (const int token : tokens) text += Spelling(token);
  if (text.starts_with(' ')) text.erase(0, 1);
  if (!closes_up_punctuation_) return text;
  for (const std::string_view mark :
       {" .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're"}) {
    absl::StrReplaceAll({{mark, absl::StripAsciiWhitespace(mark)}}, &text);
  }
  return text;
}

}  // namespace

TokenizerOr LoadTokenizer(const fs::path& folder) {
  ASSIGN_OR_RETURN(FileContents files, ReadFiles(folder, kTokenizerFiles));
  return Unigram::Parse(std::move(files), folder);
}

TokenizerOr TrainTokenizer(const std::vector<std::string>& texts, int64_t size) {
  ASSIGN_OR_RETURN(
      const std::string model,
      TrainSentencePiece(texts, size, {{"pad_id", "0"}, {"eos_id", "1"}, {"unk_id", "2"}}));
  const Json config = {{"tokenizer_class", "T5Tokenizer"}, {"extra_ids", 0}};
  return Unigram::Parse({{"spiece.model", model}, {"tokenizer_config.json", JsonLine(config)}}, "");
}

}  // namespace lockstep
