// A summarizer of one's own: a Transformer with rotary positions and grouped heads. Lockstep adds
// the corpora, the tokenizer, the losses, the searches and the model folder.

#include "api/models.h"

namespace example {
namespace {

using lockstep::AddLayer;
using lockstep::Dropout;
using lockstep::Places;

class RotarySummarizer final : public lockstep::Summarizer {
 public:
  RotarySummarizer(int64_t tokens, lockstep::TransformerShape shape)
      : shape_(shape),
        words_(AddLayer<lockstep::Embedding>(*this, "words", tokens, shape.width)),
        encoder_(AddTransformer(AddLayer<Module>(*this, "encoder"), shape)),
        encoder_norm_(AddLayer<lockstep::LayerNorm>(*this, "encoder_norm", shape.width)) {
    shape.decodes = true;
    const auto& norm = AddLayer<lockstep::LayerNorm>(*this, "decoder_norm", shape.width);
    decoder_ = {
        .stack = AddTransformer(AddLayer<Module>(*this, "decoder"), shape),
        .embed = [this](const at::Tensor& input, Places& places) { return Embed(input, places); },
        .output = [this, &norm](const at::Tensor& states,
                                Dropout&) { return words_(norm(states)); }};
  }

  // The other tokens have their defaults, which suit the tokenizer that a preset gets.
  lockstep::SummarizerTraits traits() const override {
    return {.vocab_size = words_.weight.size(0)};
  }

  std::unique_ptr<lockstep::Conditioned> Encode(std::span<const lockstep::Tokens> sources,
                                                Dropout dropout) const override {
    lockstep::PackedTokens packed(sources, words_.weight.device());
    const at::Tensor x = Embed(packed.tokens, packed.places);
    const at::Tensor states = encoder_norm_(encoder_(x, packed.places, dropout));
    return decoder_.Given(states, packed.places, dropout);
  }

 private:
  at::Tensor Embed(const at::Tensor& tokens, Places& places) const {
    places.Rotate(shape_.heads, shape_.width / shape_.heads);
    return words_.Lookup(tokens) * std::sqrt(shape_.width);
  }

  lockstep::TransformerShape shape_;
  const lockstep::Embedding& words_;
  lockstep::Transformer encoder_;
  const lockstep::LayerNorm& encoder_norm_;
  lockstep::Decoder decoder_;
};

absl::StatusOr<std::unique_ptr<lockstep::Summarizer>> Create(const lockstep::ModelSource& source,
                                                             const lockstep::TaskOptions& options) {
  ASSIGN_OR_RETURN(const int64_t tokens,
                   lockstep::IntegerField(source.config, "vocab_size", 4, 100'000));
  ASSIGN_OR_RETURN(const int64_t blocks, lockstep::IntegerField(source.config, "blocks", 1, 24));
  return std::make_unique<RotarySummarizer>(
      tokens, lockstep::TransformerShape{.blocks = blocks,
                                         .width = 32,
                                         .heads = 4,
                                         .feed_forward_width = 64,
                                         .key_heads = 2,
                                         .recompute = options.recompute_activations});
}

const bool summarizer_registered = lockstep::RegisterSummarizer(
    {.model_type = "rotary-summarizer",
     .presets = {{"rotary-tiny", {{"vocab_size", 500}, {"blocks", 1}}}},
     .create = Create,
     .defaults = {{"learning_rate", 0.003}}});

}  // namespace
}  // namespace example
