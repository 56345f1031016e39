#include "data/tokenizers/unigram.h"

#include <absl/strings/escaping.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <sentencepiece_model.pb.h>
#include <sentencepiece_processor.h>

#include "base/status.h"
#include "base/text/text.h"

namespace lockstep {
namespace {

using Piece = sentencepiece::ModelProto::SentencePiece;

constexpr std::string_view kWordStart = "\u2581";

// Returns the byte for which a piece such as "<0xE3>" stands.
std::optional<char> ByteOf(std::string_view piece) {
  uint32_t byte = 0;
  const bool has_form = piece.size() == 6 && piece.starts_with("<0x") && piece.ends_with('>');
  if (!has_form || !absl::SimpleHexAtoi(piece.substr(3, 2), &byte)) return std::nullopt;
  return static_cast<char>(byte);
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
absl::StatusOr<std::string> ToSentencePiece(Json& tokenizer) {
  sentencepiece::ModelProto model;
  for (const Json& entry : tokenizer["model"]["vocab"]) {
    if (!entry.is_array() || entry.size() != 2 || !entry[0].is_string() || !entry[1].is_number()) {
      return BadInput("each entry of its vocabulary must be a piece and a score");
    }
    const auto& text = entry[0].get_ref<const std::string&>();
    Piece& piece = *model.add_pieces();
    piece.set_piece(text);
    piece.set_score(entry[1].get<float>());
    piece.set_type(text == "<unk>"        ? Piece::UNKNOWN
                   : IsControlToken(text) ? Piece::CONTROL
                                          : Piece::NORMAL);
  }
  const auto is_byte = [](const Piece& piece) { return ByteOf(piece.piece()).has_value(); };
  if (std::ranges::count_if(model.pieces(), is_byte) == 256) {
    model.mutable_trainer_spec()->set_byte_fallback(true);
    for (Piece& piece : *model.mutable_pieces()) {
      if (is_byte(piece)) piece.set_type(Piece::BYTE);
    }
  }
  ASSIGN_OR_RETURN(const std::string table, CharacterMap(tokenizer["normalizer"]));
  model.mutable_normalizer_spec()->set_precompiled_charsmap(table);
  return model.SerializeAsString();
}

class Unigram final : public Tokenizer {
 public:
  static TokenizerOr Parse(std::string_view model, bool closes_up) {
    auto tokenizer = std::make_unique<Unigram>();
    if (!tokenizer->processor_.LoadFromSerializedProto(model).ok())
      return BadInput("not a SentencePiece model");
    tokenizer->closes_up_ = closes_up;
    tokenizer->unknown_ = tokenizer->processor_.unk_id();
    tokenizer->end_ = tokenizer->processor_.eos_id();
    if (tokenizer->end_ < 0) return BadInput("has no end token, </s>");
    return tokenizer;
  }

  int size() const override { return processor_.GetPieceSize(); }
  Tokens Encode(std::string_view text) const override;
  std::string Spelling(int token) const override;
  std::string Tidy(std::string_view spelled) const override;

 private:
  sentencepiece::SentencePieceProcessor processor_;
  bool closes_up_ = false;
};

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
  if (processor_.IsByte(token)) return {ByteOf(processor_.IdToPiece(token)).value()};
  return absl::StrReplaceAll(processor_.IdToPiece(token), {{kWordStart, " "}});
}

std::string Unigram::Tidy(std::string_view spelled) const {
  std::string text = AsValidUtf8(spelled.substr(spelled.starts_with(' ') ? 1 : 0));
  if (!closes_up_) return text;
  for (const std::string_view mark :
       {" .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're"}) {
    absl::StrReplaceAll({{mark, absl::StripAsciiWhitespace(mark)}}, &text);
  }
  return text;
}

}  // namespace

TokenizerOr UnigramFromModel(std::string_view spiece_model, bool closes_up) {
  return Unigram::Parse(spiece_model, closes_up);
}

TokenizerOr UnigramFromJson(Json tokenizer_json, bool closes_up) {
  ASSIGN_OR_RETURN(const std::string model, ToSentencePiece(tokenizer_json));
  return Unigram::Parse(model, closes_up);
}

}  // namespace lockstep
