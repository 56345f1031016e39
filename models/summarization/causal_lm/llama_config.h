// The architecture of Llama, Qwen2 and Qwen3, under the names of transformers' config.json.
#pragma once

#include <absl/status/statusor.h>

#include <vector>

#include "base/json.h"

namespace lockstep {

struct LlamaConfig {
  // Refuses what the network here does not compute.
  static absl::StatusOr<LlamaConfig> FromJson(const Json& json);

  std::string architecture;
  int64_t vocab_size = 0;
  int64_t hidden_size = 0;
  int64_t intermediate_size = 0;
  int64_t num_hidden_layers = 0;
  int64_t num_attention_heads = 0;
  int64_t num_key_value_heads = 0;
  int64_t head_dim = 0;
  int64_t max_position_embeddings = 32768;
  int64_t pad_token_id = -1;  // It is -1 if there is none.
  double rms_norm_eps = 1e-6;
  double attention_dropout = 0;
  bool tie_word_embeddings = false;
  bool attention_bias = false;
  bool mlp_bias = false;
  bool attention_output_bias = true;  // It counts only with `attention_bias`.
  bool has_head_norms = false;
  std::vector<double> rotary_rates;  // They are in radians a position, for half a head.
};

}  // namespace lockstep
