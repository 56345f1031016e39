#include "models/summarization/bart/bart_config.h"

#include "base/setting.h"

namespace lockstep {
namespace {

// `side` is "encoder" or "decoder".
absl::Status ReadShape(const Json& json, const std::string& side, TransformerShape& shape) {
  using enum Activation;
  double attention_dropout = 0;
  double activation_dropout = 0;
  RETURN_IF_ERROR(SetFromKeys(
      {{"d_model", InRange(shape.width, 1, 16384)},
       {side + "_layers", InRange(shape.blocks, 1, 128)},
       {side + "_attention_heads", InRange(shape.heads, 1, 256)},
       {side + "_ffn_dim", InRange(shape.feed_forward_width, 1, 131072)},
       {"activation_function",
        OneOf(shape.activation, {{"gelu", kGelu}, {"gelu_new", kGeluTanh}, {"relu", kRelu}})},
       {"attention_dropout", InRange(attention_dropout, 0, 1)},
       {"activation_dropout", InRange(activation_dropout, 0, 1)}},
      json));
  shape.key_heads = shape.heads;
  shape.decodes = side == "decoder";
  // The config says where dropout applies, and --dropout gives its rate.
  shape.drops_attention = attention_dropout > 0;
  shape.drops_activations = activation_dropout > 0;
  if (shape.width % shape.heads == 0) return absl::OkStatus();
  return BadInput("\"d_model\", ", shape.width, ", must be a multiple of \"", side,
                  "_attention_heads\", ", shape.heads);
}

}  // namespace

absl::StatusOr<BartConfig> BartConfig::FromJson(const Json& json) {
  if (json.value("tie_word_embeddings", Json(true)) == false)
    return BadInput("\"tie_word_embeddings\" is supported only as true");
  BartConfig config;
  SummarizerTraits& traits = config.traits;
  RETURN_IF_ERROR(SetFromKeys({{"vocab_size", InRange(traits.vocab_size, 4, kMaxTokenId + 1)},
                               {"max_position_embeddings", InRange(traits.max_positions, 3, 16384)},
                               {"scale_embedding", config.scale_embedding}},
                              json));
  const double last = traits.vocab_size - 1;
  RETURN_IF_ERROR(SetFromKeys({{"decoder_start_token_id", InRange(traits.start_token, 0, last)},
                               {"bos_token_id", InRange(traits.first_token, 0, last)},
                               {"eos_token_id", InRange(traits.end_token, 0, last)},
                               {"pad_token_id", InRange(traits.pad_token, 0, last)}},
                              json));
  RETURN_IF_ERROR(ReadShape(json, "encoder", config.encoder));
  RETURN_IF_ERROR(ReadShape(json, "decoder", config.decoder));
  return config;
}

}  // namespace lockstep
