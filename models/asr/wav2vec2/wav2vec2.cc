#include "models/asr/wav2vec2/wav2vec2.h"

#include "base/progress.h"
#include "kernels/convolution/convolution.h"
#include "kernels/runtime/transfer.h"
#include "kernels/sums.h"
#include "models/nn/recompute.h"

// The clips' frames lie one after another in one [frame, channel] tensor.

namespace lockstep {
namespace {

using kernels::Gelu;
using kernels::Packing;
using kernels::Spread;
using kernels::SumAlong;
using torch::nn::Module;

// Normalizes each channel of x [frame, channel] over each clip's own frames.
at::Tensor NormalizeOverTime(const at::Tensor& x, const Packing& clips, const LayerNorm& norm) {
  const at::Tensor counts = kernels::Indices(clips.Lengths(), x.device()).view({-1, 1, 1});
  const at::Tensor padded = clips.Pad(x);
  const auto spread = [&](const at::Tensor& row) { return Spread(row, padded.sizes()); };
  const at::Tensor centred = padded - spread(SumAlong(padded, 1) / counts);
  if (clips.has_padding()) {
    centred.masked_fill_(
        kernels::IsPadding(clips.Lengths(), clips.longest(), x.device()).unsqueeze(2), 0);
  }
  const at::Tensor variance = SumAlong(centred * centred, 1) / counts;
  const at::Tensor scale =
      Spread(norm.weight, variance.sizes()) * (variance + norm.epsilon).rsqrt();
  return clips.Pack((centred * spread(scale)).add_(spread(norm.bias)));
}

TransformerBlock AddBlock(Module& layers, const Wav2Vec2Config& config) {
  const int64_t width = config.hidden_size;
  TransformerBlock block{.activation = Activation::kGelu,
                         .norms_first = config.do_stable_layer_norm};
  block.self_attention.emplace(AddLayer<Module>(layers, "attention"),
                               AttentionShape{.width = width, .heads = config.num_attention_heads});
  block.self_norm = &AddLayer<LayerNorm>(layers, "layer_norm", width, config.layer_norm_eps);
  auto& dense = AddLayer<Module>(layers, "feed_forward");
  block.expand = &AddLayer<Linear>(dense, "intermediate_dense", width, config.intermediate_size);
  block.project = &AddLayer<Linear>(dense, "output_dense", config.intermediate_size, width);
  block.feed_forward_norm =
      &AddLayer<LayerNorm>(layers, "final_layer_norm", width, config.layer_norm_eps);
  return block;
}

}  // namespace

struct Wav2Vec2::Convolution : Module {
  Convolution(const Wav2Vec2Config& config, size_t index)
      : stride(config.conv_stride[index]), norms_over_time(config.has_group_norm) {
    const int64_t channels = config.conv_dim[index];
    const int64_t inputs = index == 0 ? 1 : config.conv_dim[index - 1];
    const auto& conv = AddLayer<WeightAndBias>(
        *this, "conv", std::array{channels, inputs, config.conv_kernel[index]}, config.conv_bias);
    weight = conv.weight;
    bias = conv.bias;
    if (index == 0 || !config.has_group_norm)
      norm = &AddLayer<LayerNorm>(*this, "layer_norm", channels);
  }

  // It changes `clips` to describe the result.
  at::Tensor operator()(const at::Tensor& x, Packing& clips) const {
    std::vector<int64_t> lengths = clips.Lengths();
    for (int64_t& length : lengths) length = (length - weight.size(2)) / stride + 1;
    const Packing inputs = std::exchange(clips, Packing(lengths, x.device()));
    const at::Tensor y = kernels::Convolution(x, inputs, clips, weight, bias, {.stride = stride});
    if (norm == nullptr) return Gelu(y);
    return Gelu(norms_over_time ? NormalizeOverTime(y, clips, *norm) : (*norm)(y));
  }

  int64_t stride;
  bool norms_over_time;
  at::Tensor weight;
  at::Tensor bias;
  LayerNorm* norm = nullptr;
};

// A wide, grouped convolution whose weight has a norm for each of its taps.
struct Wav2Vec2::Positions : Module {
  Positions(int64_t width, int64_t taps, int64_t groups)
      : bias(register_parameter("bias", torch::empty({width}))),
        norms(register_parameter("weight_g", torch::empty({1, 1, taps}))),
        directions(register_parameter("weight_v", torch::empty({width, width / groups, taps}))) {}

  at::Tensor operator()(const at::Tensor& x, const Packing& frames) const {
    const at::Tensor squares = SumAlong((directions * directions).flatten(0, 1), 0);
    const at::Tensor weight =
        directions * Spread(norms * squares.rsqrt().unsqueeze(0), directions.sizes());
    return Gelu(
        kernels::Convolution(x, frames, frames, weight, bias, {.padding = weight.size(2) / 2}));
  }

  at::Tensor bias;
  at::Tensor norms;
  at::Tensor directions;
};

Wav2Vec2::Wav2Vec2(Module& root, const Wav2Vec2Config& config, const Wav2Vec2Options& options,
                   bool recompute)
    : config_(config), options_(options), recompute_(recompute) {
  const int64_t width = config.hidden_size;
  const int64_t channels = config.conv_dim.back();
  auto& body = AddLayer<Module>(root, config.Prefix());
  if (config.has_mask_vector)
    mask_vector_ = body.register_parameter("masked_spec_embed", torch::empty({width}));
  auto& convolutions = AddLayer<Module>(AddLayer<Module>(body, "feature_extractor"), "conv_layers");
  for (size_t i = 0; i < config.conv_dim.size(); ++i)
    convolutions_.push_back(&AddLayer<Convolution>(convolutions, std::to_string(i), config, i));
  for (const at::Tensor& parameter : convolutions.parameters())
    parameter.set_requires_grad(options.train_feature_encoder);
  auto& projection = AddLayer<Module>(body, "feature_projection");
  if (config.feat_proj_layer_norm)
    projection_norm_ =
        &AddLayer<LayerNorm>(projection, "layer_norm", channels, config.layer_norm_eps);
  projection_ = &AddLayer<Linear>(projection, "projection", channels, width);
  auto& encoder = AddLayer<Module>(body, "encoder");
  positions_ =
      &AddLayer<Positions>(AddLayer<Module>(encoder, "pos_conv_embed"), "conv", width,
                           config.num_conv_pos_embeddings, config.num_conv_pos_embedding_groups);
  norm_ = &AddLayer<LayerNorm>(encoder, "layer_norm", width, config.layer_norm_eps);
  auto& layers = AddLayer<Module>(encoder, "layers");
  for (int i = 0; i < config.num_hidden_layers; ++i)
    blocks_.push_back(AddBlock(AddLayer<Module>(layers, std::to_string(i)), config));
  output_ = &AddLayer<Linear>(root, "lm_head", width, config.vocab_size);
}

void Wav2Vec2::InitializeAdditions(RandomKey key) {
  InitializeParameters(*output_, key.With("lm_head"));
  if (!mask_vector_.defined()) return;
  std::vector<float> values(config_.hidden_size);
  for (size_t i = 0; i < values.size(); ++i) values[i] = key.With("mask").With(i).Uniform();
  mask_vector_.detach().copy_(at::tensor(values));
}

at::Tensor Wav2Vec2::MaskTime(const at::Tensor& x, std::span<const int64_t> frames,
                              RandomKey key) const {
  if (options_.mask_time_prob == 0) return x;
  const int64_t span = config_.mask_time_length;
  const at::Tensor masked = at::zeros({x.size(0), 1}, at::kBool);
  bool* clip_start = masked.data_ptr<bool>();
  for (size_t clip = 0; clip < frames.size(); clip_start += frames[clip++]) {
    const RandomKey own = key.With("mask").With(clip);
    const auto spans =
        static_cast<int64_t>(options_.mask_time_prob * frames[clip] / span + own.Uniform());
    for (int64_t i = 0; i < spans && span <= frames[clip]; ++i)
      std::fill_n(clip_start + own.With(i).Below(frames[clip] - span + 1), span, true);
  }
  return at::where(kernels::ToDevice(masked, device()),
                   mask_vector_.defined() ? Spread(mask_vector_, x.sizes()) : x.new_zeros({}), x);
}

at::Tensor Wav2Vec2::EncodeFeatures(const at::Tensor& samples,
                                    std::span<const int64_t> lengths) const {
  // The first layers' outputs are large, so the CPU takes one clip at a time.
  const int64_t at_once = samples.is_cpu() ? 1 : std::ssize(lengths);
  std::vector<at::Tensor> parts;
  for (int64_t first = 0; first < std::ssize(lengths); first += at_once) {
    const Packing own(lengths.subspan(first, at_once), device());
    const auto encode = [this, own](at::Tensor x, Dropout&) {
      Packing clips = own;
      for (const Convolution* convolution : convolutions_) x = (*convolution)(x, clips);
      return x;
    };
    Dropout none;
    parts.push_back(RunBlock(recompute_, own.Pack(samples.narrow(0, first, at_once).unsqueeze(2)),
                             none, encode));
    NoteProgress();
  }
  return at::cat(parts);
}

at::Tensor Wav2Vec2::operator()(const at::Tensor& samples, std::span<const int64_t> lengths,
                                double dropout_rate, std::optional<RandomKey> key) const {
  Dropout dropout = key ? Dropout(dropout_rate, *key) : Dropout();
  std::vector<int64_t> frame_counts(lengths.size());
  std::ranges::transform(lengths, frame_counts.begin(),
                         [&](int64_t length) { return config_.Frames(length); });
  const Packing frames(frame_counts, device());
  // The residual stream is fp32 in any precision.
  at::Tensor x = EncodeFeatures(samples, lengths).to(at::kFloat);
  x = (*projection_)(projection_norm_ != nullptr ? (*projection_norm_)(x) : x).to(at::kFloat);
  if (key) x = MaskTime(dropout(x), frame_counts, *key);
  x = x + (*positions_)(x, frames);
  x = dropout(config_.do_stable_layer_norm ? x : (*norm_)(x));
  for (size_t i = 0; i < blocks_.size(); ++i) {
    if (!key || key->With("layer_drop").With(i).Uniform() >= options_.layer_drop)
      x = blocks_[i](x, {frames}, dropout, recompute_);
  }
  return frames.Pad((*output_)(dropout(config_.do_stable_layer_norm ? (*norm_)(x) : x)));
}

}  // namespace lockstep
