#include "models/asr/conformer/conformer.h"

#include "base/status.h"
#include "kernels/convolution/depthwise_convolution.h"
#include "kernels/convolution/subsampling.h"
#include "kernels/rotate.h"
#include "kernels/runtime/transfer.h"
#include "models/nn/recompute.h"

namespace lockstep {
namespace {

struct Setting {
  const char* name;
  int64_t ConformerConfig::* field;
  int64_t max;
};
constexpr Setting kSettings[] = {
    {"blocks", &ConformerConfig::blocks, 64},
    {"width", &ConformerConfig::width, 4096},
    {"heads", &ConformerConfig::heads, 64},
    {"feed_forward_width", &ConformerConfig::feed_forward_width, 16384},
    {"kernel_size", &ConformerConfig::kernel_size, 127},
    {"subsampling_channels", &ConformerConfig::subsampling_channels, 1024},
};

// The clips' frames follow each other in the rows of one matrix, without padding.
struct Frames {
  kernels::Packing clips;
  at::Tensor rotation;  // [frame, width / 2], complex.
};

at::Tensor Rotation(const kernels::Packing& clips, int64_t heads, int64_t width,
                    at::Device device) {
  const at::Tensor angles = PositionAngles(0, clips.longest(), width / heads);
  const at::Tensor turns = at::complex(angles.cos().to(at::kFloat), angles.sin().to(at::kFloat));
  return kernels::ToDevice(turns.repeat({1, heads}), device)
      .index_select(0, kernels::Indices(clips.Places(), device));
}

struct FeedForward : torch::nn::Module {
  explicit FeedForward(const ConformerConfig& config)
      : norm(AddLayer<LayerNorm>(*this, "norm", config.width)),
        expand(AddLayer<Linear>(*this, "expand", config.width, config.feed_forward_width)),
        project(AddLayer<Linear>(*this, "project", config.feed_forward_width, config.width)) {}

  at::Tensor operator()(const at::Tensor& x, Dropout& dropout) const {
    return project(dropout.Silu(expand(norm(x))));
  }

  LayerNorm& norm;
  Linear& expand;
  Linear& project;
};

struct SelfAttention : torch::nn::Module {
  explicit SelfAttention(const ConformerConfig& config)
      : heads(config.heads),
        norm(AddLayer<LayerNorm>(*this, "norm", config.width)),
        query_key_value(AddLayer<Linear>(*this, "query_key_value", config.width, 3 * config.width)),
        project(AddLayer<Linear>(*this, "project", config.width, config.width)) {}

  at::Tensor operator()(const at::Tensor& x, const Frames& frames) const {
    const std::vector<at::Tensor> parts = query_key_value(norm(x)).chunk(3, 1);
    return project(
        kernels::Attention(kernels::Rotate(parts[0], frames.rotation), frames.clips,
                           {kernels::Rotate(parts[1], frames.rotation), parts[2]}, frames.clips,
                           {.heads = heads, .scale = std::sqrt(1.0 * heads / x.size(1))}));
  }

  int64_t heads;
  LayerNorm& norm;
  Linear& query_key_value;
  Linear& project;
};

struct Convolution : torch::nn::Module {
  explicit Convolution(const ConformerConfig& config)
      : norm(AddLayer<LayerNorm>(*this, "norm", config.width)),
        expand(AddLayer<Linear>(*this, "expand", config.width, 2 * config.width)),
        depthwise(AddLayer<WeightAndBias>(
            *this, "depthwise", std::array<int64_t, 3>{config.width, 1, config.kernel_size})),
        depthwise_norm(AddLayer<LayerNorm>(*this, "depthwise_norm", config.width)),
        project(AddLayer<Linear>(*this, "project", config.width, config.width)) {}

  at::Tensor operator()(const at::Tensor& x, const Frames& frames) const {
    const at::Tensor mixed = kernels::DepthwiseConvolution(at::glu(expand(norm(x))), frames.clips,
                                                           depthwise.weight, depthwise.bias);
    return project(Dropout().Silu(depthwise_norm(mixed)));
  }

  LayerNorm& norm;
  Linear& expand;
  WeightAndBias& depthwise;
  LayerNorm& depthwise_norm;
  Linear& project;
};

}  // namespace

struct Conformer::Subsampling : torch::nn::Module {
  Subsampling(int64_t bins, int64_t channels, int64_t width)
      : first(AddLayer<WeightAndBias>(*this, "first", std::array<int64_t, 4>{channels, 1, 3, 3})),
        second(AddLayer<WeightAndBias>(*this, "second",
                                       std::array<int64_t, 4>{channels, channels, 3, 3})),
        project(AddLayer<Linear>(*this, "project", SubsampledLength(bins) * channels, width)) {}

  at::Tensor operator()(const at::Tensor& features, const kernels::Packing& clips) const {
    return project(kernels::Subsample(features, clips,
                                      {first.weight, first.bias, second.weight, second.bias}));
  }

  WeightAndBias& first;
  WeightAndBias& second;
  Linear& project;
};

struct Conformer::Block : torch::nn::Module {
  explicit Block(const ConformerConfig& config)
      : feed_forward_in(AddLayer<FeedForward>(*this, "feed_forward_in", config)),
        attention(AddLayer<SelfAttention>(*this, "attention", config)),
        convolution(AddLayer<Convolution>(*this, "convolution", config)),
        feed_forward_out(AddLayer<FeedForward>(*this, "feed_forward_out", config)),
        norm(AddLayer<LayerNorm>(*this, "norm", config.width)) {}

  at::Tensor operator()(at::Tensor x, const Frames& frames, Dropout& dropout) const {
    x = dropout.Add(x, feed_forward_in(x, dropout), 0.5);
    x = dropout.Add(x, attention(x, frames));
    x = dropout.Add(x, convolution(x, frames));
    x = dropout.Add(x, feed_forward_out(x, dropout), 0.5);
    return norm(x);
  }

  FeedForward& feed_forward_in;
  SelfAttention& attention;
  Convolution& convolution;
  FeedForward& feed_forward_out;
  LayerNorm& norm;
};

Conformer::Conformer(const ConformerConfig& config, int64_t feature_bins, int64_t vocabulary_size,
                     bool recompute)
    : heads_(config.heads),
      recompute_(recompute),
      subsampling_(&AddLayer<Subsampling>(*this, "subsampling", feature_bins,
                                          config.subsampling_channels, config.width)) {
  auto& blocks = AddLayer<torch::nn::Module>(*this, "blocks");
  for (int i = 0; i < config.blocks; ++i)
    blocks_.push_back(&AddLayer<Block>(blocks, std::to_string(i), config));
  output_ = &AddLayer<Linear>(*this, "output", config.width, vocabulary_size);
  if (config.decoder_blocks == 0) return;
  const DecoderShape shape{config.decoder_blocks, config.width, config.heads,
                           config.feed_forward_width, vocabulary_size};
  decoder_ = &AddLayer<AttentionDecoder>(*this, "decoder", shape, recompute);
}

at::Tensor Conformer::operator()(const at::Tensor& features, std::span<const int64_t> lengths,
                                 Dropout dropout) const {
  std::vector<int64_t> subsampled(lengths.size());
  std::ranges::transform(lengths, subsampled.begin(), SubsampledLength);
  const kernels::Packing clips(subsampled, device());
  at::Tensor x = RunBlock(
      recompute_, features, dropout,
      [this, clips](const at::Tensor& input, Dropout&) { return (*subsampling_)(input, clips); });
  // The residual stream is fp32 in any precision.
  x = dropout(x.to(at::kFloat) * std::sqrt(x.size(1)));
  const Frames frames{clips, Rotation(clips, heads_, x.size(1), device())};
  for (const Block* block : blocks_) {
    x = RunBlock(recompute_, x, dropout, [block, frames](const at::Tensor& input, Dropout& masks) {
      return (*block)(input, frames, masks);
    });
  }
  return clips.Pad(x);
}

absl::StatusOr<ConformerConfig> ConformerConfig::FromJson(const Json& json) {
  ConformerConfig config{};
  for (const Setting& setting : kSettings) {
    ASSIGN_OR_RETURN(config.*setting.field, IntegerField(json, setting.name, 1, setting.max));
  }
  RETURN_IF_ERROR(UpdateIntegers(json, {{"decoder_blocks", 0, 64, config.decoder_blocks}}));
  if (config.width % (2 * config.heads) != 0) {
    return BadInput("the width, ", config.width, ", must be a multiple of twice the heads, ",
                    config.heads);
  }
  if (config.kernel_size % 2 == 0)
    return BadInput("kernel_size must be odd, not ", config.kernel_size);
  return config;
}

Json ConformerConfig::ToJson() const {
  Json json;
  for (const Setting& setting : kSettings) json[setting.name] = this->*setting.field;
  json["decoder_blocks"] = decoder_blocks;
  return json;
}

}  // namespace lockstep
