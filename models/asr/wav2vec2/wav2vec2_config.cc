#include "models/asr/wav2vec2/wav2vec2_config.h"

#include <functional>
#include <numeric>

#include "base/setting.h"

namespace lockstep {
namespace {

absl::Status ReadScalars(const Json& json, Wav2Vec2Config& config) {
  return SetFromKeys(
      {{"hidden_size", InRange(config.hidden_size, 1, 8192)},
       {"num_hidden_layers", InRange(config.num_hidden_layers, 1, 128)},
       {"num_attention_heads", InRange(config.num_attention_heads, 1, 128)},
       {"intermediate_size", InRange(config.intermediate_size, 1, 32768)},
       {"num_conv_pos_embeddings", InRange(config.num_conv_pos_embeddings, 1, 1024)},
       {"num_conv_pos_embedding_groups", InRange(config.num_conv_pos_embedding_groups, 1, 8192)},
       {"mask_time_length", InRange(config.mask_time_length, 1, 10000)},
       {"vocab_size", InRange(config.vocab_size, 2, 1e6)},
       {"pad_token_id", InRange(config.pad_token_id, 0, 1e6)},
       {"conv_bias", config.conv_bias},
       {"feat_extract_norm", OneOf(config.has_group_norm, {{"group", true}, {"layer", false}})},
       {"do_stable_layer_norm", config.do_stable_layer_norm},
       {"layer_norm_eps", InRange(config.layer_norm_eps, 0, 1)}},
      json);
}

absl::Status ReadList(const Json& json, const char* name, int64_t max, std::vector<int64_t>& list) {
  constexpr size_t kMaxLayers = 12;
  if (!HasField(json, name)) return absl::OkStatus();
  if (!json[name].is_array() || json[name].empty() || json[name].size() > kMaxLayers)
    return BadInput("\"", name, "\" must list 1 to ", kMaxLayers, " numbers");
  list.clear();
  for (const Json& value : json[name]) {
    ASSIGN_OR_RETURN(list.emplace_back(), IntegerField({{name, value}}, name, 1, max));
  }
  return absl::OkStatus();
}

absl::Status ReadConvolutions(const Json& json, Wav2Vec2Config& config) {
  RETURN_IF_ERROR(ReadList(json, "conv_dim", 4096, config.conv_dim));
  RETURN_IF_ERROR(ReadList(json, "conv_kernel", 64, config.conv_kernel));
  RETURN_IF_ERROR(ReadList(json, "conv_stride", 16, config.conv_stride));
  if (config.conv_kernel.size() != config.conv_dim.size() ||
      config.conv_stride.size() != config.conv_dim.size()) {
    return BadInput("conv_dim, conv_kernel and conv_stride must be equally long");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Wav2Vec2Config> Wav2Vec2Config::FromJson(const Json& json) {
  const Json only_values = {{"hidden_act", "gelu"},
                            {"feat_extract_activation", "gelu"},
                            {"add_adapter", false},
                            {"conv_pos_batch_norm", false},
                            {"adapter_attn_dim", nullptr}};
  for (const auto& [name, value] : only_values.items()) {
    if (HasField(json, name) && json[name] != value)
      return BadInput("\"", name, "\" is supported only as ", value.dump());
  }
  Wav2Vec2Config config;
  config.is_hubert = json.value("model_type", Json()) == "hubert";
  if (config.is_hubert)
    RETURN_IF_ERROR(SetFromKeys({{"feat_proj_layer_norm", config.feat_proj_layer_norm}}, json));
  RETURN_IF_ERROR(ReadConvolutions(json, config));
  RETURN_IF_ERROR(ReadScalars(json, config));
  config.has_mask_vector =
      json.value("mask_time_prob", Json(1)) != 0 || json.value("mask_feature_prob", Json(0)) != 0;
  if (config.hidden_size % config.num_attention_heads != 0 ||
      config.hidden_size % config.num_conv_pos_embedding_groups != 0) {
    return BadInput("hidden_size, ", config.hidden_size,
                    ", must be a multiple of num_attention_heads "
                    "and of num_conv_pos_embedding_groups");
  }
  if (config.pad_token_id >= config.vocab_size)
    return BadInput("pad_token_id, ", config.pad_token_id, ", must be below vocab_size");
  return config;
}

int64_t Wav2Vec2Config::Frames(int64_t samples) const {
  for (size_t i = 0; i < conv_kernel.size(); ++i)
    samples = (samples - conv_kernel[i]) / conv_stride[i] + 1;
  return samples;
}

int64_t Wav2Vec2Config::MinSamples() const {
  int64_t samples = 1;
  for (size_t i = conv_kernel.size(); i-- > 0;)
    samples = (samples - 1) * conv_stride[i] + conv_kernel[i];
  return samples;
}

int64_t Wav2Vec2Config::FrameSamples() const {
  return std::accumulate(conv_stride.begin(), conv_stride.end(), int64_t{1}, std::multiplies());
}

}  // namespace lockstep
