#include "data/tokenizers/vocabulary_training.h"

#include <sentencepiece_model.pb.h>
#include <sentencepiece_processor.h>
#include <sentencepiece_trainer.h>

#include "base/status.h"
#include "base/text/text.h"

namespace lockstep {

void CoveringTexts::Offer(const std::string& text) {
  const size_t known = seen_.size();
  for (const std::string_view unit : words_ ? Words(text) : Characters(text))
    seen_.insert(std::string(unit));
  if (seen_.size() > known) texts_.push_back(text);
}

absl::StatusOr<std::string> TrainSentencePiece(
    const std::vector<std::string>& texts, int64_t size,
    std::unordered_map<std::string, std::string> options) {
  sentencepiece::SetMinLogLevel(/*errors=*/2);
  options.insert({{"vocab_size", std::to_string(size)},
                  {"hard_vocab_limit", "false"},
                  {"character_coverage", "1"},
                  {"max_sentence_length", "1048576"},
                  // The order of its floating-point sums depends on the threads.
                  {"num_threads", "1"},
                  {"bos_id", "-1"}});
  std::string model;
  const auto status = sentencepiece::SentencePieceTrainer::Train(options, texts, &model);
  if (status.ok()) return model;
  return BadInput("SentencePiece cannot build ", size, " units from this text: ", status.message());
}

absl::StatusOr<std::string> WithAddedPieces(std::string_view model,
                                            std::span<const std::string> pieces) {
  if (pieces.empty()) return std::string(model);
  sentencepiece::ModelProto parsed;
  if (!parsed.ParseFromString(model)) return BadInput("not a SentencePiece model");
  if (parsed.trainer_spec().model_type() == sentencepiece::TrainerSpec::WORD)
    return BadInput(
        "its units are whole words, so it cannot grow by characters; use --new_vocabulary");
  float least = 0;
  for (const auto& piece : parsed.pieces()) least = std::min(least, piece.score());
  for (const std::string& text : pieces) {
    auto& piece = *parsed.add_pieces();
    piece.set_piece(text);
    piece.set_score(least);
  }
  return parsed.SerializeAsString();
}

}  // namespace lockstep
