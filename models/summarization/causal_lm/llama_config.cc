#include "models/summarization/causal_lm/llama_config.h"

#include <cmath>
#include <numbers>

#include "base/portable_math.h"
#include "base/setting.h"
#include "data/tokenizers/tokenizer.h"

namespace lockstep {
namespace {

absl::Status RefuseUnless(const Json& json, const char* key, const Json& supported) {
  if (!HasField(json, key) || json[key] == supported) return absl::OkStatus();
  return BadInput("\"", key, "\" is not supported with the value ", QuotedValue(json[key]));
}

// Llama 3 slows the waves that are long beside its first context by `factor`, keeps the short ones,
// and blends those between.
absl::Status SlowLongWaves(const Json& rope, std::vector<double>& rates) {
  ASSIGN_OR_RETURN(const double factor, NumberField(rope, "factor", 1, 1e6));
  ASSIGN_OR_RETURN(const double low, NumberField(rope, "low_freq_factor", 0, 1e6));
  ASSIGN_OR_RETURN(const double high, NumberField(rope, "high_freq_factor", low + 1e-6, 1e6));
  ASSIGN_OR_RETURN(const double context,
                   NumberField(rope, "original_max_position_embeddings", 1, 1e9));
  for (double& rate : rates) {
    const double turns = context * rate / (2 * std::numbers::pi);
    rate = std::lerp(rate / factor, rate, std::clamp((turns - low) / (high - low), 0.0, 1.0));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<double>> RotaryRates(const Json& json, int64_t head_width) {
  // transformers 5 keeps all of this in "rope_parameters".
  Json rope = {{"rope_theta", json.value("rope_theta", Json(10000))},
               {"partial_rotary_factor", json.value("partial_rotary_factor", Json())}};
  for (const char* key : {"rope_parameters", "rope_scaling"}) {
    if (!HasField(json, key)) continue;
    if (!json[key].is_object()) return BadInput("\"", key, "\" must be an object");
    // Older folders call it "type".
    if (HasField(json[key], "type")) rope["rope_type"] = json[key]["type"];
    rope.update(json[key]);
  }
  RETURN_IF_ERROR(RefuseUnless(rope, "partial_rotary_factor", 1));
  ASSIGN_OR_RETURN(const double base, NumberField(rope, "rope_theta", 1, 1e12));
  std::vector<double> rates(head_width / 2);
  for (int i = 0; i < std::ssize(rates); ++i) rates[i] = portable::Pow(base, -2.0 * i / head_width);
  RETURN_IF_ERROR(rope["rope_type"] == "llama3" ? SlowLongWaves(rope, rates)
                                                : RefuseUnless(rope, "rope_type", "default"));
  return rates;
}

}  // namespace

absl::StatusOr<LlamaConfig> LlamaConfig::FromJson(const Json& json) {
  RETURN_IF_ERROR(RefuseUnless(json, "hidden_act", "silu"));
  RETURN_IF_ERROR(RefuseUnless(json, "use_sliding_window", false));
  RETURN_IF_ERROR(RefuseUnless(json, "quantization_config", nullptr));
  for (const Json& kind : json.value("layer_types", Json()))
    RETURN_IF_ERROR(RefuseUnless({{"layer_types", kind}}, "layer_types", "full_attention"));
  const Json& type = json["model_type"];
  LlamaConfig config{.architecture = "LlamaForCausalLM"};
  if (type == "llama") config.max_position_embeddings = 2048;
  if (type == "qwen3")
    config = {.architecture = "Qwen3ForCausalLM", .head_dim = 128, .has_head_norms = true};
  const std::vector<Setting> sizes = {
      {"vocab_size", InRange(config.vocab_size, 4, kMaxTokenId + 1)},
      {"hidden_size", InRange(config.hidden_size, 1, 16384)},
      {"intermediate_size", InRange(config.intermediate_size, 1, 131072)},
      {"num_hidden_layers", InRange(config.num_hidden_layers, 1, 128)},
      {"num_attention_heads", InRange(config.num_attention_heads, 1, 256)}};
  for (const Setting& size : sizes) {
    if (!HasField(json, size.name)) return BadInput("\"", size.name, "\" is missing");
  }
  RETURN_IF_ERROR(SetFromKeys(sizes, json));
  config.num_key_value_heads = config.num_attention_heads;
  if (config.head_dim == 0) config.head_dim = config.hidden_size / config.num_attention_heads;
  RETURN_IF_ERROR(
      SetFromKeys({{"num_key_value_heads", InRange(config.num_key_value_heads, 1, 256)},
                   {"head_dim", InRange(config.head_dim, 2, 1024)},
                   {"max_position_embeddings", InRange(config.max_position_embeddings, 4, 1e9)},
                   {"pad_token_id", InRange(config.pad_token_id, -1, kMaxTokenId)},
                   {"rms_norm_eps", InRange(config.rms_norm_eps, 0, 1)},
                   {"attention_dropout", InRange(config.attention_dropout, 0, 1)},
                   {"tie_word_embeddings", config.tie_word_embeddings},
                   {"attention_bias", config.attention_bias},
                   {"mlp_bias", config.mlp_bias}},
                  json));
  if (type == "qwen2") {
    config.architecture = "Qwen2ForCausalLM";
    config.attention_bias = true;
    config.attention_output_bias = false;
  }
  if (config.num_attention_heads % config.num_key_value_heads != 0)
    return BadInput("\"num_attention_heads\" must be a multiple of \"num_key_value_heads\"");
  if (config.head_dim % 2 != 0 || config.head_dim == 0)
    return BadInput("a head must have an even width, not ", config.head_dim);
  ASSIGN_OR_RETURN(config.rotary_rates, RotaryRates(json, config.head_dim));
  return config;
}

}  // namespace lockstep
