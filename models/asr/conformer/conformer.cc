#include "models/asr/conformer/conformer.h"

#include "base/status.h"
#include "kernels/convolution/depthwise_convolution.h"
#include "kernels/convolution/subsampling.h"
#include "models/nn/recompute.h"

namespace lockstep {
namespace {

struct FeedForward : torch::nn::Module {
  explicit FeedForward(const ConformerConfig& config)
      : norm(AddLayer<LayerNorm>(*this, "norm", config.width)),
        expand(AddLayer<Linear>(*this, "expand", config.width, config.feed_forward_width)),
        project(AddLayer<Linear>(*this, "project", config.feed_forward_width, config.width)) {}

  at::Tensor operator()(const at::Tensor& x, Dropout& dropout) const {
    return project(dropout.Silu(expand(norm(x), dropout)), dropout);
  }

  LayerNorm& norm;
  Linear& expand;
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

  at::Tensor operator()(const at::Tensor& x, const Places& frames, const Dropout& dropout) const {
    const at::Tensor mixed = kernels::DepthwiseConvolution(
        kernels::Glu(expand(norm(x), dropout)), frames.queries, depthwise.weight, depthwise.bias);
    return project(Dropout().Silu(depthwise_norm(mixed)), dropout);
  }

  LayerNorm& norm;
  Linear& expand;
  WeightAndBias& depthwise;
  LayerNorm& depthwise_norm;
  Linear& project;
};

// As in WeNet and ESPnet, it has its norms first. The names are torch.nn.TransformerDecoderLayer's.
Decoder AddDecoder(torch::nn::Module& root, const ConformerConfig& config, int64_t vocabulary_size,
                   bool recompute) {
  using torch::nn::Module;
  const int64_t width = config.width;
  const AttentionShape shape{
      .width = width, .heads = config.heads, .names = {"in_proj_", "out_proj"}};
  const at::Tensor embedding =
      root.register_parameter("embedding", torch::empty({vocabulary_size, width}));
  Decoder decoder{.stack = {.recompute = recompute}};
  auto& blocks = AddLayer<Module>(root, "blocks");
  for (int i = 0; i < config.decoder_blocks; ++i) {
    auto& layers = AddLayer<Module>(blocks, std::to_string(i));
    TransformerBlock& block = decoder.stack.blocks.emplace_back();
    block.self_norm = &AddLayer<LayerNorm>(layers, "norm1", width);
    block.self_attention.emplace(AddLayer<Module>(layers, "self_attn"), shape);
    block.source_norm = &AddLayer<LayerNorm>(layers, "norm2", width);
    block.source_attention.emplace(AddLayer<Module>(layers, "multihead_attn"), shape);
    block.feed_forward_norm = &AddLayer<LayerNorm>(layers, "norm3", width);
    block.expand = &AddLayer<Linear>(layers, "linear1", width, config.feed_forward_width);
    block.project = &AddLayer<Linear>(layers, "linear2", config.feed_forward_width, width);
  }
  const auto& norm = AddLayer<LayerNorm>(root, "norm", width);
  const auto& output = AddLayer<Linear>(root, "output", width, vocabulary_size);
  decoder.embed = [embedding, width](const at::Tensor& tokens, const Places& places) {
    return at::embedding(embedding, tokens) * std::sqrt(width) + places.Waves(width);
  };
  decoder.output = [&](const at::Tensor& states, Dropout&) { return output(norm(states)); };
  return decoder;
}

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
        attention_norm(
            AddLayer<LayerNorm>(AddLayer<Module>(*this, "attention"), "norm", config.width)),
        attention(*named_children()["attention"], {.width = config.width,
                                                   .heads = config.heads,
                                                   .names = {"query_key_value", "project"}}),
        convolution(AddLayer<Convolution>(*this, "convolution", config)),
        feed_forward_out(AddLayer<FeedForward>(*this, "feed_forward_out", config)),
        norm(AddLayer<LayerNorm>(*this, "norm", config.width)) {}

  at::Tensor operator()(at::Tensor x, const Places& frames, Dropout& dropout) const {
    x = dropout.Add(x, feed_forward_in(x, dropout), 0.5);
    x = dropout.Add(x, attention.ToItself(attention_norm(x), frames, dropout));
    x = dropout.Add(x, convolution(x, frames, dropout));
    x = dropout.Add(x, feed_forward_out(x, dropout), 0.5);
    return norm(x);
  }

  FeedForward& feed_forward_in;
  LayerNorm& attention_norm;
  Attention attention;
  Convolution& convolution;
  FeedForward& feed_forward_out;
  LayerNorm& norm;
};

Conformer::Conformer(torch::nn::Module& root, const ConformerConfig& config, int64_t feature_bins,
                     int64_t vocabulary_size, bool recompute)
    : heads_(config.heads),
      recompute_(recompute),
      subsampling_(&AddLayer<Subsampling>(root, "subsampling", feature_bins,
                                          config.subsampling_channels, config.width)) {
  auto& blocks = AddLayer<torch::nn::Module>(root, "blocks");
  for (int i = 0; i < config.blocks; ++i)
    blocks_.push_back(&AddLayer<Block>(blocks, std::to_string(i), config));
  output_ = &AddLayer<Linear>(root, "output", config.width, vocabulary_size);
  if (config.decoder_blocks > 0)
    decoder_ = AddDecoder(AddLayer<torch::nn::Module>(root, "decoder"), config, vocabulary_size,
                          recompute);
}

EncodedSpeech Conformer::operator()(const at::Tensor& features, std::span<const int64_t> lengths,
                                    double dropout_rate, RandomKey key) const {
  std::vector<int64_t> subsampled(lengths.size());
  std::ranges::transform(lengths, subsampled.begin(), SubsampledLength);
  const kernels::Packing clips(subsampled, features.device());
  Dropout dropout(dropout_rate, key);
  at::Tensor x = RunBlock(
      recompute_, features, dropout,
      [this, clips](const at::Tensor& input, Dropout&) { return (*subsampling_)(input, clips); });
  // The residual stream is fp32 in any precision.
  x = dropout(x.to(at::kFloat) * std::sqrt(x.size(1)));
  Places frames{clips};
  frames.Rotate(heads_, x.size(1) / heads_);
  for (const Block* block : blocks_) {
    x = RunBlock(recompute_, x, dropout, [block, frames](const at::Tensor& input, Dropout& masks) {
      return (*block)(input, frames, masks);
    });
  }
  EncodedSpeech encoded{(*output_)(clips.Pad(x))};
  if (decoder_)
    encoded.decoder = decoder_->Given(x, frames, Dropout(dropout_rate, key.With("decoder")));
  return encoded;
}

std::vector<Setting> ConformerConfig::Settings() {
  return {{"blocks", InRange(blocks, 1, 64)},
          {"width", InRange(width, 1, 4096)},
          {"heads", InRange(heads, 1, 64)},
          {"feed_forward_width", InRange(feed_forward_width, 1, 16384)},
          {"kernel_size", InRange(kernel_size, 1, 127)},
          {"subsampling_channels", InRange(subsampling_channels, 1, 1024)},
          {"decoder_blocks", InRange(decoder_blocks, 0, 64)}};
}

absl::StatusOr<ConformerConfig> ConformerConfig::FromJson(const Json& json) {
  ConformerConfig config{};
  RETURN_IF_ERROR(SetFromKeys(config.Settings(), json));
  for (const Setting& size : config.Settings()) {
    if (size.field.value == 0 && size.name != "decoder_blocks")
      return BadInput("\"", size.name, "\" is missing");
  }
  if (config.width % (2 * config.heads) != 0) {
    return BadInput("the width, ", config.width, ", must be a multiple of twice the heads, ",
                    config.heads);
  }
  if (config.kernel_size % 2 == 0)
    return BadInput("kernel_size must be odd, not ", config.kernel_size);
  return config;
}

}  // namespace lockstep
