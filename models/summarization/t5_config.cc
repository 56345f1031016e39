#include "models/summarization/t5_config.h"

#include "base/choice.h"
#include "base/status.h"

namespace lockstep {
namespace {

struct Setting {
  const char* name;
  int64_t T5Config::* field;
  int64_t min;
  int64_t max;
};

constexpr Setting kSettings[] = {
    {"vocab_size", &T5Config::vocab_size, 4, 1'000'000},
    {"d_model", &T5Config::d_model, 1, 16384},
    {"d_kv", &T5Config::d_kv, 1, 1024},
    {"d_ff", &T5Config::d_ff, 1, 131072},
    {"num_layers", &T5Config::num_layers, 1, 128},
    {"num_decoder_layers", &T5Config::num_decoder_layers, 1, 128},
    {"num_heads", &T5Config::num_heads, 1, 256},
    {"relative_attention_num_buckets", &T5Config::relative_attention_num_buckets, 4, 1024},
    {"relative_attention_max_distance", &T5Config::relative_attention_max_distance, 4, 65536},
    {"decoder_start_token_id", &T5Config::decoder_start_token_id, 0, 1'000'000},
    {"eos_token_id", &T5Config::eos_token_id, 0, 1'000'000},
};

}  // namespace

absl::StatusOr<T5Config> T5Config::FromJson(const Json& json) {
  T5Config config;
  for (const Setting& setting : kSettings) {
    if (!HasField(json, setting.name)) continue;
    ASSIGN_OR_RETURN(config.*setting.field,
                     IntegerField(json, setting.name, setting.min, setting.max));
  }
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
