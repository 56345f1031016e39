#include "models/summarization/t5/t5_config.h"

#include "base/status.h"
#include "base/text/choice.h"

namespace lockstep {
namespace {

absl::Status ReadSizes(const Json& json, T5Config& config) {
  return UpdateIntegers(
      json,
      {
          {"vocab_size", 4, 1'000'000, config.vocab_size},
          {"d_model", 1, 16384, config.d_model},
          {"d_kv", 1, 1024, config.d_kv},
          {"d_ff", 1, 131072, config.d_ff},
          {"num_layers", 1, 128, config.num_layers},
          {"num_decoder_layers", 1, 128, config.num_decoder_layers},
          {"num_heads", 1, 256, config.num_heads},
          {"relative_attention_num_buckets", 4, 1024, config.relative_attention_num_buckets},
          {"relative_attention_max_distance", 4, 65536, config.relative_attention_max_distance},
          {"decoder_start_token_id", 0, 1'000'000, config.decoder_start_token_id},
          {"eos_token_id", 0, 1'000'000, config.eos_token_id},
      });
}

}  // namespace

absl::StatusOr<T5Config> T5Config::FromJson(const Json& json) {
  T5Config config;
  RETURN_IF_ERROR(ReadSizes(json, config));
  if (!HasField(json, "num_decoder_layers")) config.num_decoder_layers = config.num_layers;
  if (HasField(json, "layer_norm_epsilon")) {
    ASSIGN_OR_RETURN(config.layer_norm_epsilon, NumberField(json, "layer_norm_epsilon", 0, 1));
  }
  if (HasField(json, "feed_forward_proj")) {
    ASSIGN_OR_RETURN(const std::string kind, StringField(json, "feed_forward_proj"));
    ASSIGN_OR_RETURN(config.gated, ParseChoice<bool>("\"feed_forward_proj\"", kind,
                                                     {{"relu", false}, {"gated-gelu", true}}));
  }
  if (HasField(json, "dense_act_fn") &&
      json["dense_act_fn"] != (config.gated ? "gelu_new" : "relu")) {
    return BadInput("\"dense_act_fn\" must be relu, or gelu_new with gated-gelu");
  }
  ASSIGN_OR_RETURN(config.tied, BooleanField(json, "tie_word_embeddings", true));
  ASSIGN_OR_RETURN(config.scales_output, BooleanField(json, "scale_decoder_outputs", config.tied));
  if (2 * config.relative_attention_max_distance <= config.relative_attention_num_buckets) {
    return BadInput("\"relative_attention_max_distance\" must be over half the buckets");
  }
  if (std::max(config.decoder_start_token_id, config.eos_token_id) >= config.vocab_size) {
    return BadInput("the start and end tokens must be below \"vocab_size\", ", config.vocab_size);
  }
  return config;
}

}  // namespace lockstep
