#include "data/tokenizers/vocabulary_training.h"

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

}  // namespace lockstep
