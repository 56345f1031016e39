// The blocks of Transformer encoders and decoders (Vaswani et al. 2017).
#pragma once

#include <optional>
#include <vector>

#include "base/json.h"
#include "models/nn/attention.h"

namespace lockstep {

// A model adds these layers to its modules under its own names, and the modules own them.
struct TransformerBlock {
  std::optional<Attention> self_attention;
  const LayerNorm* self_norm;
  std::optional<Attention> source_attention;  // An encoder has none.
  const LayerNorm* source_norm;
  const Linear* expand;
  const Linear* gate = nullptr;  // If there is one, its outputs multiply the activations.
  const Linear* project;
  const LayerNorm* feed_forward_norm;
  Activation activation = Activation::kRelu;
  bool drops_activations = true;
  bool norms_first = true;  // Otherwise each norm follows its sum with the residual.

  // What a decoder's block attends to beside its input.
  struct Context {
    Recall recall = nullptr;
    // These are for the source attention.
    KeysAndValues sources = {};
    std::optional<Places> across = std::nullopt;
    at::Tensor* queries_seen = nullptr;  // As in Attention::ToSources.
  };

  // Runs the block on x [row, width], through RunBlock.
  at::Tensor operator()(const at::Tensor& x, const Places& places, Dropout& dropout, bool recompute,
                        const Context& context) const;
  at::Tensor operator()(const at::Tensor& x, const Places& places, Dropout& dropout,
                        bool recompute) const {
    return (*this)(x, places, dropout, recompute, {});
  }
};

struct Transformer {
  std::vector<TransformerBlock> blocks;
  bool recompute = false;

  // Applies dropout to x, and runs the blocks as an encoder.
  at::Tensor operator()(at::Tensor x, const Places& places, Dropout& dropout) const;
};

struct TransformerShape {
  int64_t blocks;
  int64_t width;
  int64_t heads;
  int64_t feed_forward_width;
  int64_t key_heads = heads;
  bool decodes = false;  // Its blocks also attend to an encoder's states.
  bool norms_first = true;
  Activation activation = Activation::kGelu;
  bool drops_attention = true;
  bool drops_activations = true;
  bool recompute = false;
  bool keys_have_bias = true;
};

// Reads the keys under which transformers' config.json describes the encoder or the decoder of BART
// and Whisper. `side` is "encoder" or "decoder". A missing key leaves its field as it is.
absl::Status ReadTransformerShape(const Json& config, const std::string& side,
                                  TransformerShape& shape);

// Adds the blocks to `parent`, as "layers.0" and so on. Their parameters have the names that
// transformers gives those of BART and Whisper.
Transformer AddTransformer(torch::nn::Module& parent, const TransformerShape& shape);

}  // namespace lockstep
