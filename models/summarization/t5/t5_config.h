// T5's architecture, under the names of transformers' config.json.
#pragma once

#include <absl/status/statusor.h>

#include "base/json.h"

namespace lockstep {

struct T5Config {
  std::string architecture = "T5ForConditionalGeneration";
  int64_t vocab_size = 32128;
  int64_t d_model = 512;
  int64_t d_kv = 64;
  int64_t d_ff = 2048;
  int64_t num_layers = 6;
  int64_t num_decoder_layers = 6;
  int64_t num_heads = 8;
  int64_t relative_attention_num_buckets = 32;
  int64_t relative_attention_max_distance = 128;
  int64_t decoder_start_token_id = 0;
  int64_t eos_token_id = 1;
  double layer_norm_epsilon = 1e-6;
  // Version 1.0 has ReLU, and uses the scaled embedding as its output layer. Version 1.1 and FLAN
  // have a gated GELU and an output layer of their own.
  bool gated = false;
  bool tied = true;
  bool scales_output = true;

  // A key that is absent has its default in transformers, which differs for mT5.
  static absl::StatusOr<T5Config> FromJson(const Json& json);
};

}  // namespace lockstep
