#include "models/asr/attention_decoder.h"

#include "kernels/transfer.h"
#include "models/recompute.h"

namespace lockstep {
namespace {

struct Attention : torch::nn::Module {
  explicit Attention(const DecoderShape& shape)
      : width(shape.width),
        heads(shape.heads),
        weight(register_parameter("in_proj_weight", torch::empty({3 * width, width}))),
        bias(register_parameter("in_proj_bias", torch::empty({3 * width}))),
        project(AddLayer<Linear>(*this, "out_proj", width, width)) {}

  // [row, place, 2 * width]
  at::Tensor KeysAndValues(const at::Tensor& x) const {
    return kernels::Linear(x, weight.slice(0, width), bias.slice(0, width));
  }

  // Where there are more rows of x than of keys, neighbouring ones share theirs.
  at::Tensor operator()(const at::Tensor& x, const at::Tensor& keys_and_values,
                        const std::optional<at::Tensor>& key_bias, bool causal) const {
    const at::Tensor queries =
        kernels::Linear(x, weight.slice(0, 0, width), bias.slice(0, 0, width))
            .view({keys_and_values.size(0), -1, heads, width / heads});
    const std::vector<at::Tensor> parts = keys_and_values.unflatten(-1, {2, heads, -1}).unbind(2);
    const at::Tensor attended =
        at::scaled_dot_product_attention(queries.transpose(1, 2), parts[0].transpose(1, 2),
                                         parts[1].transpose(1, 2), key_bias, 0, causal);
    return project(attended.transpose(1, 2).reshape(x.sizes()));
  }

  int64_t width;
  int64_t heads;
  at::Tensor weight;
  at::Tensor bias;
  Linear& project;
};

}  // namespace

struct AttentionDecoder::Block : torch::nn::Module {
  explicit Block(const DecoderShape& shape)
      : self_norm(AddLayer<LayerNorm>(*this, "norm1", shape.width)),
        self_attention(AddLayer<Attention>(*this, "self_attn", shape)),
        clip_norm(AddLayer<LayerNorm>(*this, "norm2", shape.width)),
        clip_attention(AddLayer<Attention>(*this, "multihead_attn", shape)),
        feed_forward_norm(AddLayer<LayerNorm>(*this, "norm3", shape.width)),
        expand(AddLayer<Linear>(*this, "linear1", shape.width, shape.feed_forward_width)),
        project(AddLayer<Linear>(*this, "linear2", shape.feed_forward_width, shape.width)) {}

  // With `earlier`, x is one position, whose keys and values are added to those.
  at::Tensor operator()(at::Tensor x, const at::Tensor& clip,
                        const std::optional<at::Tensor>& key_bias, Dropout& dropout,
                        at::Tensor* earlier = nullptr) const {
    const at::Tensor normed = self_norm(x);
    at::Tensor own = self_attention.KeysAndValues(normed);
    if (earlier != nullptr) own = *earlier = at::cat({*earlier, own}, 1);
    x = dropout.Add(x, self_attention(normed, own, std::nullopt, /*causal=*/earlier == nullptr));
    x = dropout.Add(x, clip_attention(clip_norm(x), clip, key_bias, /*causal=*/false));
    return dropout.Add(x, project(dropout.Relu(expand(feed_forward_norm(x)))));
  }

  LayerNorm& self_norm;
  Attention& self_attention;
  LayerNorm& clip_norm;
  Attention& clip_attention;
  LayerNorm& feed_forward_norm;
  Linear& expand;
  Linear& project;
};

AttentionDecoder::AttentionDecoder(const DecoderShape& shape, bool recompute)
    : recompute_(recompute),
      embedding_(
          register_parameter("embedding", torch::empty({shape.vocabulary_size, shape.width}))) {
  auto& blocks = AddLayer<torch::nn::Module>(*this, "blocks");
  for (int i = 0; i < shape.blocks; ++i)
    blocks_.push_back(&AddLayer<Block>(blocks, std::to_string(i), shape));
  norm_ = &AddLayer<LayerNorm>(*this, "norm", shape.width);
  output_ = &AddLayer<Linear>(*this, "output", shape.width, shape.vocabulary_size);
}

at::Tensor AttentionDecoder::Embed(const at::Tensor& tokens, int64_t first_position) const {
  const int64_t width = embedding_.size(1);
  const at::Tensor angles = PositionAngles(first_position, tokens.size(1), width);
  const at::Tensor waves = at::stack({angles.sin(), angles.cos()}, -1).flatten(1).to(at::kFloat);
  return at::embedding(embedding_, tokens) * std::sqrt(width) +
         kernels::ToDevice(waves, embedding_.device());
}

at::Tensor AttentionDecoder::Logits(const at::Tensor& states, std::span<const int64_t> frames,
                                    std::span<const std::vector<int>> sequences,
                                    Dropout dropout) const {
  const at::Device device = embedding_.device();
  const int64_t longest = std::ssize(std::ranges::max(sequences, {}, &std::vector<int>::size));
  std::vector<int64_t> inputs(sequences.size() * longest, kEdge);
  std::vector<int64_t> real_places;
  for (int64_t row = 0; row < std::ssize(sequences); ++row) {
    for (int64_t i = 0; i < std::ssize(sequences[row]); ++i) {
      if (i > 0) inputs[row * longest + i] = sequences[row][i - 1];
      real_places.push_back(row * longest + i);
    }
  }
  // Padding follows a sequence's own tokens, so the causal mask hides it.
  at::Tensor x = dropout(Embed(kernels::Indices(inputs, device).view({-1, longest}), 0));
  const at::Tensor real =
      kernels::IsPadding(frames, states.size(1), device).logical_not().to(at::kFloat);
  const at::Tensor key_bias = real.log().unsqueeze(1).unsqueeze(1);
  for (const Block* block : blocks_) {
    x = RunBlock(recompute_, x, dropout, [=](const at::Tensor& input, Dropout& masks) {
      return (*block)(input, block->clip_attention.KeysAndValues(states), key_bias, masks);
    });
  }
  return (*output_)(
      (*norm_)(x.flatten(0, 1).index_select(0, kernels::Indices(real_places, device))));
}

AttentionDecoder::Cache AttentionDecoder::Start(const at::Tensor& states) const {
  Cache cache;
  for (const Block* block : blocks_) {
    cache.of_clip.push_back(block->clip_attention.KeysAndValues(states));
    cache.of_tokens.push_back(cache.of_clip.back().slice(1, 0, 0));
  }
  return cache;
}

at::Tensor AttentionDecoder::Step(std::span<const int64_t> parents, std::span<const int> tokens,
                                  Cache& cache) const {
  const at::Device device = embedding_.device();
  const at::Tensor rows = kernels::Indices(parents, device);
  at::Tensor x = Embed(
      kernels::Indices(std::vector<int64_t>(tokens.begin(), tokens.end()), device).unsqueeze(1),
      cache.of_tokens[0].size(1));
  Dropout none;
  for (size_t i = 0; i < blocks_.size(); ++i) {
    cache.of_tokens[i] = cache.of_tokens[i].index_select(0, rows);
    x = (*blocks_[i])(x, cache.of_clip[i], std::nullopt, none, &cache.of_tokens[i]);
  }
  return (*output_)((*norm_)(x.squeeze(1)));
}

std::vector<std::vector<int>> Ended(std::vector<std::vector<int>> sequences) {
  for (std::vector<int>& sequence : sequences) sequence.push_back(AttentionDecoder::kEdge);
  return sequences;
}

}  // namespace lockstep
