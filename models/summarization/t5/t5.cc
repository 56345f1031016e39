#include "models/summarization/t5/t5.h"

#include <algorithm>
#include <cmath>

#include "kernels/runtime/transfer.h"
#include "models/nn/autocast.h"
#include "models/nn/recompute.h"

// The tokens of a batch follow each other in the rows of one matrix, without padding.

namespace lockstep {
namespace {

using kernels::Indices;
using kernels::KeysAndValues;
using kernels::Packing;
using torch::nn::Module;

// T5 has no biases, so each of its layers is one tensor: NAME.weight.
at::Tensor AddWeight(Module& parent, const std::string& name, at::IntArrayRef shape) {
  return AddLayer<Module>(parent, name).register_parameter("weight", torch::empty(shape));
}

// What pretrained T5s add to the residual stream passes fp16's largest number, 65504.
at::Tensor Widened(const at::Tensor& x) {
  return x.scalar_type() == at::kHalf ? x.to(at::kFloat) : x;
}

at::Tensor ToResidual(const at::Tensor& x, const at::Tensor& weight) {
  const at::DeviceType device = x.device().type();
  if (Autocast::TypeOn(device) != at::kHalf) return kernels::Linear(x, weight);
  const Autocast off(device, at::kFloat);
  return kernels::Linear(Widened(x), weight);
}

struct Norm {
  Norm(Module& parent, const std::string& name, const T5Config& config)
      : weight(AddWeight(parent, name, {config.d_model})), epsilon(config.layer_norm_epsilon) {}
  at::Tensor operator()(const at::Tensor& x) const { return kernels::RmsNorm(x, weight, epsilon); }

  at::Tensor weight;
  double epsilon;
};

struct FeedForward : Module {
  explicit FeedForward(const T5Config& config) : norm(*this, "layer_norm", config) {
    auto& dense = AddLayer<Module>(*this, "DenseReluDense");
    expand = AddWeight(dense, config.gated ? "wi_0" : "wi", {config.d_ff, config.d_model});
    if (config.gated) gate = AddWeight(dense, "wi_1", {config.d_ff, config.d_model});
    project = AddWeight(dense, "wo", {config.d_model, config.d_ff});
  }

  at::Tensor operator()(const at::Tensor& x, Dropout& dropout) const {
    const at::Tensor input = norm(x);
    const at::Tensor expanded = kernels::Linear(input, expand);
    const at::Tensor active =
        gate.defined() ? dropout(Widened(at::gelu(expanded, "tanh")) * kernels::Linear(input, gate))
                       : dropout.Relu(expanded);
    return dropout.Add(x, ToResidual(active, project));
  }

  Norm norm;
  at::Tensor expand;
  at::Tensor gate;  // Undefined in version 1.0.
  at::Tensor project;
};

// How the rows of a stack's input attend to each other.
struct Places {
  Packing queries;
  Packing keys;
  at::Tensor offset_bias;
};

struct Attention : Module {
  Attention(const T5Config& config, const std::string& name)
      : heads(config.num_heads),
        norm(*this, "layer_norm", config),
        inner(AddLayer<Module>(*this, name)) {
    const int64_t width = config.num_heads * config.d_kv;
    query = AddWeight(inner, "q", {width, config.d_model});
    key = AddWeight(inner, "k", {width, config.d_model});
    value = AddWeight(inner, "v", {width, config.d_model});
    project = AddWeight(inner, "o", {config.d_model, width});
  }

  KeysAndValues Remember(const at::Tensor& x) const {
    return {kernels::Linear(x, key), kernels::Linear(x, value)};
  }

  // T5 does not scale the scores.
  at::Tensor Attend(const at::Tensor& input, const KeysAndValues& memory, const Places& places,
                    Dropout& dropout) const {
    return ToResidual(
        kernels::Attention(kernels::Linear(input, query), places.queries, memory, places.keys,
                           dropout.Within({.heads = heads, .offset_bias = places.offset_bias})),
        project);
  }

  // `past`, if there is one, holds the places before x, and gains x's.
  at::Tensor ToItself(const at::Tensor& x, const Places& places, Past* past,
                      Dropout& dropout) const {
    const at::Tensor input = kernels::ForProducts(norm(x));
    const KeysAndValues own = Remember(input);
    return dropout.Add(x, Attend(input, past != nullptr ? past->With(own) : own, places, dropout));
  }

  at::Tensor ToSources(const at::Tensor& x, const KeysAndValues& memory, const Places& places,
                       Dropout& dropout) const {
    return dropout.Add(x, Attend(norm(x), memory, places, dropout));
  }

  int64_t heads;
  Norm norm;
  Module& inner;
  at::Tensor query;
  at::Tensor key;
  at::Tensor value;
  at::Tensor project;
};

struct Block : Module {
  Block(const T5Config& config, bool decodes)
      : layers(AddLayer<Module>(*this, "layer")),
        self(AddLayer<Attention>(layers, "0", config, "SelfAttention")),
        cross(decodes ? &AddLayer<Attention>(layers, "1", config, "EncDecAttention") : nullptr),
        feed_forward(AddLayer<FeedForward>(layers, decodes ? "2" : "1", config)) {}

  Module& layers;
  Attention& self;
  Attention* cross;  // Null in the encoder.
  FeedForward& feed_forward;
};

// Half of the buckets are single distances, and the rest widen logarithmically.
int64_t Bucket(int64_t distance, int64_t buckets, int64_t max_distance) {
  const int64_t exact = buckets / 2;
  if (distance < exact) return distance;
  // In fp32 like the original, since rounding decides the distances at a bucket's edge.
  const float share = std::log(static_cast<float>(distance) / exact) /
                      static_cast<float>(std::log(static_cast<double>(max_distance) / exact));
  return std::min(exact + static_cast<int64_t>(share * (buckets - exact)), buckets - 1);
}

}  // namespace

struct T5::Stack : Module {
  Stack(const T5Config& config, bool decodes, bool recompute)
      : config(config),
        decodes(decodes),
        recompute(recompute),
        blocks(AddBlocks()),
        norm(*this, "final_layer_norm", config) {}

  std::vector<Block*> AddBlocks() {
    auto& list = AddLayer<Module>(*this, "block");
    std::vector<Block*> added(decodes ? config.num_decoder_layers : config.num_layers);
    for (size_t i = 0; i < added.size(); ++i)
      added[i] = &AddLayer<Block>(list, std::to_string(i), config, decodes);
    distance_table = AddWeight(added[0]->self.inner, "relative_attention_bias",
                               {config.relative_attention_num_buckets, config.num_heads});
    return added;
  }

  // For queries at the last places of the keys. The decoder sees no later key.
  Places Within(const Packing& query_rows, const Packing& key_rows) const {
    const int64_t queries = query_rows.longest();
    const int64_t keys = key_rows.longest();
    const int64_t side = config.relative_attention_num_buckets / (decodes ? 1 : 2);
    std::vector<int64_t> buckets;
    for (int64_t ahead = 1 - keys; ahead < queries; ++ahead) {
      buckets.push_back(Bucket(std::abs(ahead), side, config.relative_attention_max_distance) +
                        (ahead > 0 && !decodes ? side : 0));
    }
    at::Tensor by_offset =
        at::embedding(distance_table, Indices(buckets, distance_table.device())).t().contiguous();
    if (decodes) by_offset.slice(1, keys).fill_(-INFINITY);
    return {query_rows, key_rows, by_offset};
  }

  // Rows that share a source are neighbours, and `by_source` groups them, so they attend to its
  // keys and values together. `past` is empty, or has an entry for each block.
  at::Tensor Decode(at::Tensor x, const Places& own, const Packing& by_source,
                    const EncodedSources& sources, std::span<Past> past, Dropout& dropout) const {
    const Places across{.queries = by_source, .keys = sources.rows};
    x = dropout(x);
    for (size_t i = 0; i < blocks.size(); ++i) {
      x = RunBlock(
          recompute, x, dropout,
          [block = blocks[i], own, across, memory = sources.layers[i],
           own_past = past.empty() ? nullptr : &past[i]](const at::Tensor& input, Dropout& masks) {
            const at::Tensor attended = block->self.ToItself(input, own, own_past, masks);
            return block->feed_forward(block->cross->ToSources(attended, memory, across, masks),
                                       masks);
          });
    }
    return dropout(norm(x));
  }

  const T5Config config;
  const bool decodes;
  const bool recompute;
  at::Tensor distance_table;  // All blocks use the first one's.
  std::vector<Block*> blocks;
  Norm norm;
};

class T5::CachedDecoder final : public StepDecoder {
 public:
  CachedDecoder(const T5& network, EncodedSources sources)
      : network_(network), cache_(std::move(sources)) {}

  at::Tensor Next(std::span<const int64_t> parents, std::span<const int64_t> tokens) override {
    const at::NoGradGuard no_grad;
    cache_.Advance(parents);
    Dropout none;
    const Stack& stack = *network_.decoder_;
    return network_.OutputLayer(stack.Decode(network_.Embed(Indices(tokens, network_.device())),
                                             stack.Within(cache_.OwnQueries(), cache_.OwnKeys()),
                                             cache_.by_source(), cache_.sources(), cache_.past(),
                                             none));
  }

 private:
  const T5& network_;
  DecoderCache cache_;
};

T5::T5(const T5Config& config, bool recompute)
    : config_(config),
      embedding_(AddWeight(*this, "shared", {config.vocab_size, config.d_model})),
      encoder_(&AddLayer<Stack>(*this, "encoder", config, /*decodes=*/false, recompute)),
      decoder_(&AddLayer<Stack>(*this, "decoder", config, /*decodes=*/true, recompute)),
      output_(config.tied ? embedding_ : AddWeight(*this, "lm_head", embedding_.sizes())) {}

void T5::Initialize(RandomKey key) {
  // Values within 1/sqrt(inputs) have a third of the variance 1/inputs.
  InitializeParameters(*this, key);
  const at::NoGradGuard no_grad;
  for (const auto& parameter : named_parameters()) {
    if (parameter->dim() < 2) continue;
    double variance = 3;
    if (parameter.key() == "shared.weight") variance *= config_.d_model;
    if (parameter.key().ends_with(".q.weight")) variance /= config_.d_kv;
    parameter->mul_(std::sqrt(variance));
  }
}

at::Tensor T5::Embed(const at::Tensor& tokens) const {
  // A sparse gradient is added to the output layer's dense one, which spares the CPU a table of
  // zeros.
  const bool sparse = config_.tied && device().is_cpu();
  return at::embedding(embedding_, tokens, /*padding_idx=*/-1, /*scale_grad_by_freq=*/false,
                       sparse);
}

EncodedSources T5::Encode(std::span<const Tokens> sources, Dropout& dropout) const {
  std::vector<int64_t> inputs;
  std::vector<int64_t> lengths(sources.size());
  for (size_t i = 0; i < sources.size(); ++i) {
    inputs.insert(inputs.end(), sources[i].begin(), sources[i].end());
    lengths[i] = std::ssize(sources[i]);
  }
  EncodedSources encoded{.rows = Packing(lengths, device())};
  const Places places = encoder_->Within(encoded.rows, encoded.rows);
  at::Tensor x = dropout(Embed(Indices(inputs, device())));
  for (const Block* block : encoder_->blocks) {
    x = RunBlock(
        encoder_->recompute, x, dropout, [block, places](const at::Tensor& input, Dropout& masks) {
          return block->feed_forward(block->self.ToItself(input, places, nullptr, masks), masks);
        });
  }
  x = dropout(encoder_->norm(x));
  // With a cast for each block, their gradients add up in fp32.
  for (const Block* block : decoder_->blocks)
    encoded.layers.push_back(block->cross->Remember(kernels::ForProducts(x)));
  return encoded;
}

at::Tensor T5::Logits(const EncodedSources& sources, std::span<const Tokens> targets,
                      Dropout& dropout) const {
  std::vector<int64_t> inputs;
  std::vector<int64_t> lengths(targets.size());
  std::vector<int64_t> by_source(sources.rows.sequences());
  for (size_t i = 0; i < targets.size(); ++i) {
    inputs.push_back(config_.decoder_start_token_id);
    inputs.insert(inputs.end(), targets[i].begin(), targets[i].end() - 1);
    lengths[i] = std::ssize(targets[i]);
    by_source[i * by_source.size() / targets.size()] += lengths[i];
  }
  const Packing rows(lengths, device());
  return OutputLayer(decoder_->Decode(Embed(Indices(inputs, device())),
                                      decoder_->Within(rows, rows), Packing(by_source, device()),
                                      sources, {}, dropout));
}

std::unique_ptr<StepDecoder> T5::StartDecoding(EncodedSources sources) const {
  return std::make_unique<CachedDecoder>(*this, std::move(sources));
}

at::Tensor T5::OutputLayer(const at::Tensor& x) const {
  return kernels::Linear(config_.scales_output ? x * (1 / std::sqrt(config_.d_model)) : x, output_);
}

}  // namespace lockstep
