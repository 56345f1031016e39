#include "models/asr/attention_decoder.h"

#include "kernels/runtime/transfer.h"
#include "models/nn/recompute.h"

// The tokens of a batch follow each other in the rows of one matrix, without padding.

namespace lockstep {
namespace {

using kernels::KeysAndValues;
using kernels::Packing;

// How the tokens attend to each other and to their clips.
struct Places {
  Packing queries;
  Packing keys;
  at::Tensor causal_bias;  // Undefined where each query is its sequence's last.
  Packing by_clip;         // The queries again, with each clip's as one sequence.
  Packing frames;
};

struct Attention : torch::nn::Module {
  explicit Attention(const DecoderShape& shape)
      : width(shape.width),
        heads(shape.heads),
        weight(register_parameter("in_proj_weight", torch::empty({3 * width, width}))),
        bias(register_parameter("in_proj_bias", torch::empty({3 * width}))),
        project(AddLayer<Linear>(*this, "out_proj", width, width)) {}

  // `past`, if there is one, holds the places before x, and gains x's.
  at::Tensor ToItself(const at::Tensor& x, const Places& places, Past* past) const {
    const std::vector<at::Tensor> parts = kernels::Linear(x, weight, bias).chunk(3, 1);
    const KeysAndValues own{parts[1], parts[2]};
    return project(kernels::Attention(parts[0], places.queries,
                                      past != nullptr ? past->With(own) : own, places.keys,
                                      Options(places.causal_bias)));
  }

  KeysAndValues Remember(const at::Tensor& states) const {
    const std::vector<at::Tensor> parts =
        kernels::Linear(states, weight.slice(0, width), bias.slice(0, width)).chunk(2, 1);
    return {parts[0], parts[1]};
  }

  at::Tensor ToClips(const at::Tensor& x, const KeysAndValues& memory, const Places& places) const {
    const at::Tensor queries =
        kernels::Linear(x, weight.slice(0, 0, width), bias.slice(0, 0, width));
    return project(kernels::Attention(queries, places.by_clip, memory, places.frames, Options({})));
  }

  kernels::AttentionOptions Options(const at::Tensor& offset_bias) const {
    return {.heads = heads, .scale = std::sqrt(1.0 * heads / width), .offset_bias = offset_bias};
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

  at::Tensor operator()(at::Tensor x, const KeysAndValues& clips, const Places& places,
                        Dropout& dropout, Past* past = nullptr) const {
    x = dropout.Add(x, self_attention.ToItself(self_norm(x), places, past));
    x = dropout.Add(x, clip_attention.ToClips(clip_norm(x), clips, places));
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

class AttentionDecoder::CachedDecoder final : public StepDecoder {
 public:
  CachedDecoder(const AttentionDecoder& network, EncodedSources clips)
      : network_(network), cache_(std::move(clips)) {}

  at::Tensor Next(std::span<const int64_t> parents, std::span<const int64_t> tokens) override {
    const at::NoGradGuard no_grad;
    cache_.Advance(parents);
    const Places places{.queries = cache_.OwnQueries(),
                        .keys = cache_.OwnKeys(),
                        .by_clip = cache_.by_source(),
                        .frames = cache_.sources().rows};
    at::Tensor x = network_.Embed(tokens, network_.Waves(cache_.places() - 1, 1));
    Dropout none;
    for (size_t i = 0; i < network_.blocks_.size(); ++i)
      x = (*network_.blocks_[i])(x, cache_.sources().layers[i], places, none, &cache_.past()[i]);
    return (*network_.output_)((*network_.norm_)(x));
  }

 private:
  const AttentionDecoder& network_;
  DecoderCache cache_;
};

AttentionDecoder::AttentionDecoder(const DecoderShape& shape, bool recompute)
    : heads_(shape.heads),
      recompute_(recompute),
      embedding_(
          register_parameter("embedding", torch::empty({shape.vocabulary_size, shape.width}))) {
  auto& blocks = AddLayer<torch::nn::Module>(*this, "blocks");
  for (int i = 0; i < shape.blocks; ++i)
    blocks_.push_back(&AddLayer<Block>(blocks, std::to_string(i), shape));
  norm_ = &AddLayer<LayerNorm>(*this, "norm", shape.width);
  output_ = &AddLayer<Linear>(*this, "output", shape.width, shape.vocabulary_size);
}

at::Tensor AttentionDecoder::Waves(int64_t first_position, int64_t count) const {
  const at::Tensor angles = PositionAngles(first_position, count, embedding_.size(1));
  return at::stack({angles.sin(), angles.cos()}, -1).flatten(1).to(at::kFloat);
}

at::Tensor AttentionDecoder::Embed(std::span<const int64_t> tokens, const at::Tensor& waves) const {
  return at::embedding(embedding_, kernels::Indices(tokens, device())) *
             std::sqrt(embedding_.size(1)) +
         kernels::ToDevice(waves, device());
}

at::Tensor AttentionDecoder::Logits(const at::Tensor& states, std::span<const int64_t> frames,
                                    std::span<const std::vector<int>> sequences, Dropout dropout,
                                    std::span<const int64_t> counts) const {
  std::vector<int64_t> inputs;
  std::vector<int64_t> lengths;
  std::vector<int64_t> by_clip(frames.size());
  for (size_t clip = 0; clip < frames.size(); ++clip) {
    for (const std::vector<int>& sequence :
         sequences.subspan(lengths.size(), counts.empty() ? 1 : counts[clip])) {
      inputs.push_back(kEdge);
      inputs.insert(inputs.end(), sequence.begin(), sequence.end() - 1);
      by_clip[clip] += lengths.emplace_back(std::ssize(sequence));
    }
  }
  CHECK_EQ(lengths.size(), sequences.size());
  const Packing rows(lengths, device());
  const Places places{rows, rows, kernels::CausalBias(heads_, rows, device()),
                      Packing(by_clip, device()), Packing(frames, device())};
  const at::Tensor clips = places.frames.Pack(states);
  const at::Tensor waves =
      Waves(0, rows.longest()).index_select(0, kernels::Indices(rows.Places(), at::kCPU));
  at::Tensor x = dropout(Embed(inputs, waves));
  for (const Block* block : blocks_) {
    x = RunBlock(recompute_, x, dropout, [=](const at::Tensor& input, Dropout& masks) {
      return (*block)(input, block->clip_attention.Remember(clips), places, masks);
    });
  }
  return (*output_)((*norm_)(x));
}

std::unique_ptr<StepDecoder> AttentionDecoder::StartDecoding(
    const at::Tensor& states, std::span<const int64_t> frames) const {
  EncodedSources encoded{.rows = Packing(frames, device())};
  const at::Tensor clips = kernels::ForProducts(encoded.rows.Pack(states));
  for (const Block* block : blocks_)
    encoded.layers.push_back(block->clip_attention.Remember(clips));
  return std::make_unique<CachedDecoder>(*this, std::move(encoded));
}

std::vector<std::vector<int>> Ended(std::vector<std::vector<int>> sequences) {
  for (std::vector<int>& sequence : sequences) sequence.push_back(AttentionDecoder::kEdge);
  return sequences;
}

}  // namespace lockstep
