// T5 (Raffel et al. 2020), with the parameter names of transformers' T5ForConditionalGeneration.
#pragma once

#include "models/nn/decoder.h"
#include "models/summarization/summarizer.h"
#include "models/summarization/t5/t5_config.h"

namespace lockstep {

class T5 final : public Summarizer {
 public:
  explicit T5(const T5Config& config, bool recompute = false);

  SummarizerTraits traits() const override {
    return {config_.vocab_size, config_.decoder_start_token_id, config_.eos_token_id};
  }
  std::unique_ptr<Conditioned> Encode(std::span<const Tokens> sources,
                                      Dropout dropout) const override;
  absl::Status Initialize(const std::optional<std::filesystem::path>& folder,
                          RandomKey key) override;
  absl::Status Save(const std::filesystem::path& folder, Json& config) override;

 private:
  struct Stack;

  T5Config config_;
  const Embedding& embedding_;
  const Stack& encoder_;
  Decoder decoder_;
};

}  // namespace lockstep
