// The shape of a wav2vec 2.0 network, as transformers' config.json states it.
#pragma once

#include <absl/status/statusor.h>

#include <vector>

#include "base/json.h"

namespace lockstep {

// The fields have transformers' names and defaults.
struct Wav2Vec2Config {
  // HuBERT has the same network. Its parameters' names start with "hubert", not "wav2vec2".
  bool is_hubert = false;
  bool feat_proj_layer_norm = true;
  std::vector<int64_t> conv_dim = {512, 512, 512, 512, 512, 512, 512};
  std::vector<int64_t> conv_kernel = {10, 3, 3, 3, 3, 2, 2};
  std::vector<int64_t> conv_stride = {5, 2, 2, 2, 2, 2, 2};
  bool conv_bias = false;
  // With this, the first convolution alone has a norm. Without it, each has a LayerNorm.
  bool has_group_norm = true;
  bool do_stable_layer_norm = false;
  int64_t hidden_size = 768;
  int64_t num_hidden_layers = 12;
  int64_t num_attention_heads = 12;
  int64_t intermediate_size = 3072;
  int64_t num_conv_pos_embeddings = 128;
  int64_t num_conv_pos_embedding_groups = 16;
  double layer_norm_eps = 1e-5;
  bool has_mask_vector = true;
  int64_t mask_time_length = 10;
  int64_t vocab_size = 32;
  int64_t pad_token_id = 0;  // It is CTC's blank.

  // Refuses what the network here does not compute, such as adapters.
  static absl::StatusOr<Wav2Vec2Config> FromJson(const Json& json);

  std::string Prefix() const { return is_hubert ? "hubert" : "wav2vec2"; }

  // Returns the frames of a clip that has at least MinSamples.
  int64_t Frames(int64_t samples) const;
  int64_t MinSamples() const;
  int64_t FrameSamples() const;
};

}  // namespace lockstep
