#include "models/summarization/t5/t5_config.h"

#include "base/setting.h"
#include "base/status.h"

namespace lockstep {

absl::StatusOr<T5Config> T5Config::FromJson(const Json& json) {
  const bool is_multilingual = json.value("model_type", Json()) == "mt5";
  T5Config config;
  if (is_multilingual) {
    config = {.architecture = "MT5ForConditionalGeneration",
              .vocab_size = 250112,
              .d_ff = 1024,
              .num_layers = 8,
              .num_heads = 6,
              .gated = true};
  }
  RETURN_IF_ERROR(SetFromKeys(
      {{"vocab_size", InRange(config.vocab_size, 4, 1e6)},
       {"d_model", InRange(config.d_model, 1, 16384)},
       {"d_kv", InRange(config.d_kv, 1, 1024)},
       {"d_ff", InRange(config.d_ff, 1, 131072)},
       {"num_layers", InRange(config.num_layers, 1, 128)},
       {"num_decoder_layers", InRange(config.num_decoder_layers, 1, 128)},
       {"num_heads", InRange(config.num_heads, 1, 256)},
       {"relative_attention_num_buckets", InRange(config.relative_attention_num_buckets, 4, 1024)},
       {"relative_attention_max_distance",
        InRange(config.relative_attention_max_distance, 4, 65536)},
       {"decoder_start_token_id", InRange(config.decoder_start_token_id, 0, 1e6)},
       {"eos_token_id", InRange(config.eos_token_id, 0, 1e6)},
       {"layer_norm_epsilon", InRange(config.layer_norm_epsilon, 0, 1)},
       {"feed_forward_proj", OneOf(config.gated, {{"relu", false}, {"gated-gelu", true}})},
       {"tie_word_embeddings", config.tied}},
      json));
  if (!HasField(json, "num_decoder_layers")) config.num_decoder_layers = config.num_layers;
  if (HasField(json, "dense_act_fn") &&
      json["dense_act_fn"] != (config.gated ? "gelu_new" : "relu")) {
    return BadInput("\"dense_act_fn\" must be relu, or gelu_new with gated-gelu");
  }
  ASSIGN_OR_RETURN(config.scales_output,
                   BooleanField(json, "scale_decoder_outputs", config.tied && !is_multilingual));
  if (2 * config.relative_attention_max_distance <= config.relative_attention_num_buckets) {
    return BadInput("\"relative_attention_max_distance\" must be over half the buckets");
  }
  if (std::max(config.decoder_start_token_id, config.eos_token_id) >= config.vocab_size) {
    return BadInput("the start and end tokens must be below \"vocab_size\", ", config.vocab_size);
  }
  return config;
}

}  // namespace lockstep
