#include "models/summarization/t5.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

#include "kernels/transfer.h"
#include "models/autocast.h"
#include "models/recompute.h"

namespace lockstep {
namespace {

using kernels::Indices;
using kernels::ToDevice;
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
  if (Autocast::TypeOn(device) != at::kHalf) return at::linear(x, weight);
  const Autocast off(device, at::kFloat);
  return at::linear(Widened(x), weight);
}

struct Norm {
  Norm(Module& parent, const std::string& name, const T5Config& config)
      : weight(AddWeight(parent, name, {config.d_model})), epsilon(config.layer_norm_epsilon) {}
  at::Tensor operator()(const at::Tensor& x) const {
    return at::rms_norm(x, weight.sizes(), weight, epsilon);
  }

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
    const at::Tensor expanded = at::linear(input, expand);
    const at::Tensor active = gate.defined()
                                  ? Widened(at::gelu(expanded, "tanh")) * at::linear(input, gate)
                                  : expanded.relu_();
    return dropout.Add(x, ToResidual(dropout(active), project));
  }

  Norm norm;
  at::Tensor expand;
  at::Tensor gate;  // Undefined in version 1.0.
  at::Tensor project;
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

  at::Tensor SplitHeads(const at::Tensor& x) const {
    return x.unflatten(2, {heads, -1}).transpose(1, 2).contiguous();
  }

  KeysAndValues Remember(const at::Tensor& x) const {
    return {SplitHeads(at::linear(x, key)), SplitHeads(at::linear(x, value))};
  }

  // T5 does not scale the scores.
  at::Tensor Attend(const at::Tensor& queries, const KeysAndValues& memory, const at::Tensor& bias,
                    Dropout& dropout) const {
    const at::Tensor scores = SplitHeads(queries).matmul(memory.keys.transpose(2, 3)).add_(bias);
    return dropout(scores.softmax(3)).matmul(memory.values).transpose(1, 2).flatten(2);
  }

  // `past`, if there is one, holds the places before x, and gains x's.
  at::Tensor ToItself(const at::Tensor& x, const at::Tensor& bias, KeysAndValues* past,
                      Dropout& dropout) const {
    const at::Tensor input = norm(x);
    KeysAndValues memory = Remember(input);
    if (past != nullptr && past->keys.defined()) {
      memory = {at::cat({past->keys, memory.keys}, 2), at::cat({past->values, memory.values}, 2)};
    }
    if (past != nullptr) *past = memory;
    return dropout.Add(
        x, ToResidual(Attend(at::linear(input, query), memory, bias, dropout), project));
  }

  int64_t heads;
  Norm norm;
  Module& inner;
  at::Tensor query;
  at::Tensor key;
  at::Tensor value;
  at::Tensor project;
};

// Rows that share a source attend to it together, so its keys and values are never copied. The
// rows' queries are laid out in a grid of [source, copy].
struct Seating {
  int64_t copies;
  at::Tensor seats;  // Each row's place in the grid. Undefined if the rows fill it in order.
};

struct Block : Module {
  Block(const T5Config& config, bool decodes)
      : layers(AddLayer<Module>(*this, "layer")),
        self(AddLayer<Attention>(layers, "0", config, "SelfAttention")),
        cross(decodes ? &AddLayer<Attention>(layers, "1", config, "EncDecAttention") : nullptr),
        feed_forward(AddLayer<FeedForward>(layers, decodes ? "2" : "1", config)) {}

  at::Tensor ToSources(const at::Tensor& x, const KeysAndValues& memory, const at::Tensor& bias,
                       const Seating& seating, Dropout& dropout) const {
    const int64_t sources = bias.size(0);
    at::Tensor grid = at::linear(cross->norm(x), cross->query);
    if (seating.seats.defined()) {
      grid = grid.new_zeros({sources * seating.copies, grid.size(1), grid.size(2)})
                 .index_copy_(0, seating.seats, grid);
    }
    grid = cross->Attend(grid.view({sources, -1, grid.size(2)}), memory, bias, dropout)
               .reshape_as(grid);
    if (seating.seats.defined()) grid = grid.index_select(0, seating.seats);
    return dropout.Add(x, ToResidual(grid, cross->project));
  }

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

  // [1, head, query, key], for queries at the last places of the keys. The decoder sees no later
  // key.
  at::Tensor PositionBias(int64_t queries, int64_t keys) const {
    const int64_t side = config.relative_attention_num_buckets / (decodes ? 1 : 2);
    std::vector<int64_t> buckets;
    for (int64_t ahead = 1 - keys; ahead < queries; ++ahead) {
      buckets.push_back(Bucket(std::abs(ahead), side, config.relative_attention_max_distance) +
                        (ahead > 0 && !decodes ? side : 0));
    }
    at::Tensor by_offset =
        at::embedding(distance_table, Indices(buckets, distance_table.device())).t().contiguous();
    if (decodes) by_offset.slice(1, keys).fill_(-INFINITY);
    return by_offset.unfold(1, keys, 1).flip(1).contiguous().unsqueeze(0);
  }

  // `past` is empty, or has an entry for each block.
  at::Tensor Decode(at::Tensor x, const at::Tensor& bias, const EncodedSources& sources,
                    const Seating& seating, std::span<KeysAndValues> past, Dropout& dropout) const {
    x = dropout(x);
    for (size_t i = 0; i < blocks.size(); ++i) {
      x = RunBlock(
          recompute, x, dropout,
          [block = blocks[i], bias, memory = sources.layers[i], source_bias = sources.bias, seating,
           own_past = past.empty() ? nullptr : &past[i]](const at::Tensor& input, Dropout& masks) {
            const at::Tensor attended = block->self.ToItself(input, bias, own_past, masks);
            return block->feed_forward(
                block->ToSources(attended, memory, source_bias, seating, masks), masks);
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
      : network_(network),
        sources_(std::move(sources)),
        past_(sources_.layers.size()),
        source_of_row_(sources_.bias.size(0)) {
    std::iota(source_of_row_.begin(), source_of_row_.end(), 0);
  }

  at::Tensor Next(std::span<const int64_t> parents, std::span<const int64_t> tokens) override {
    const at::NoGradGuard no_grad;
    Follow(parents);
    Dropout none;
    const Stack& stack = *network_.decoder_;
    const at::Tensor x =
        at::embedding(network_.embedding_, Indices(tokens, network_.device())).unsqueeze(1);
    return network_.OutputLayer(
        stack.Decode(x, stack.PositionBias(1, ++places_), sources_, seating_, past_, none)
            .squeeze(1));
  }

 private:
  static void KeepRows(std::vector<KeysAndValues>& layers, const at::Tensor& rows) {
    for (auto& [keys, values] : layers) {
      keys = keys.index_select(0, rows);
      values = values.index_select(0, rows);
    }
  }

  void Follow(std::span<const int64_t> parents) {
    const auto rows = std::views::iota(int64_t{0}, std::ssize(source_of_row_));
    if (places_ > 0 && std::ranges::equal(parents, rows)) return;
    if (places_ > 0) KeepRows(past_, Indices(parents, network_.device()));
    std::vector<int64_t> sources(parents.size());
    std::ranges::transform(parents, sources.begin(),
                           [&](int64_t row) { return source_of_row_[row]; });
    source_of_row_ = std::move(sources);
    DropIdleSources();
    std::vector<int64_t> taken(sources_.bias.size(0));
    std::vector<int64_t> seats;
    seats.reserve(source_of_row_.size());
    for (const int64_t source : source_of_row_) seats.push_back(taken[source]++);
    seating_.copies = std::ranges::max(taken);
    for (size_t row = 0; row < seats.size(); ++row)
      seats[row] += source_of_row_[row] * seating_.copies;
    seating_.seats = Indices(seats, network_.device());
  }

  // That copies the others, so it waits until a third are idle.
  void DropIdleSources() {
    std::vector<int64_t> busy = source_of_row_;
    std::ranges::sort(busy);
    busy.erase(std::ranges::unique(busy).begin(), busy.end());
    if (3 * std::ssize(busy) > 2 * sources_.bias.size(0)) return;
    const at::Tensor kept = Indices(busy, network_.device());
    KeepRows(sources_.layers, kept);
    sources_.bias = sources_.bias.index_select(0, kept);
    for (int64_t& source : source_of_row_)
      source = std::ranges::lower_bound(busy, source) - busy.begin();
  }

  const T5& network_;
  const CastCache casts_;
  EncodedSources sources_;
  std::vector<KeysAndValues> past_;
  std::vector<int64_t> source_of_row_;
  Seating seating_{};
  int64_t places_ = 0;
};

PaddedTokens::PaddedTokens(std::span<const Tokens> rows) {
  const int64_t longest = std::ssize(*std::ranges::max_element(rows, {}, &Tokens::size));
  tokens = at::zeros({std::ssize(rows), longest}, at::kLong);
  real = at::zeros({std::ssize(rows), longest}, at::kBool);
  for (size_t row = 0; row < rows.size(); ++row) {
    std::ranges::copy(rows[row], tokens.data_ptr<int64_t>() + row * longest);
    std::fill_n(real.data_ptr<bool>() + row * longest, rows[row].size(), true);
  }
}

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

EncodedSources T5::Encode(const PaddedTokens& sources, Dropout& dropout) const {
  const int64_t places = sources.tokens.size(1);
  EncodedSources encoded{
      .bias = ToDevice(sources.real, device()).to(at::kFloat).log().view({-1, 1, 1, places})};
  const at::Tensor bias = encoder_->PositionBias(places, places) + encoded.bias;
  at::Tensor x = dropout(at::embedding(embedding_, ToDevice(sources.tokens, device())));
  for (const Block* block : encoder_->blocks) {
    x = RunBlock(
        encoder_->recompute, x, dropout, [block, bias](const at::Tensor& input, Dropout& masks) {
          return block->feed_forward(block->self.ToItself(input, bias, nullptr, masks), masks);
        });
  }
  x = dropout(encoder_->norm(x));
  for (const Block* block : decoder_->blocks) encoded.layers.push_back(block->cross->Remember(x));
  return encoded;
}

at::Tensor T5::Logits(const EncodedSources& sources, std::span<const Tokens> targets,
                      Dropout& dropout) const {
  const PaddedTokens padded(targets);
  const int64_t places = padded.tokens.size(1);
  const at::Tensor inputs = padded.tokens.roll(1, 1);
  inputs.select(1, 0).fill_(config_.decoder_start_token_id);
  const at::Tensor x = decoder_->Decode(
      at::embedding(embedding_, ToDevice(inputs, device())), decoder_->PositionBias(places, places),
      sources, {.copies = std::ssize(targets) / sources.bias.size(0)}, {}, dropout);
  const at::Tensor real_places = ToDevice(padded.real.flatten().nonzero().squeeze(1), device());
  return OutputLayer(x.flatten(0, 1).index_select(0, real_places));
}

std::unique_ptr<StepDecoder> T5::StartDecoding(EncodedSources sources) const {
  return std::make_unique<CachedDecoder>(*this, std::move(sources));
}

at::Tensor T5::OutputLayer(const at::Tensor& x) const {
  return at::linear(config_.scales_output ? x * (1 / std::sqrt(config_.d_model)) : x, output_);
}

}  // namespace lockstep
