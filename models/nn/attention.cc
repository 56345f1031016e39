#include "models/nn/attention.h"

#include "kernels/rotate.h"

namespace lockstep {

KeysAndValues KeyValueCache::With(const KeysAndValues& next) {
  constexpr int64_t kGrowth = 16;
  const int64_t rows = next.keys.size(0);
  if (places_ % kGrowth == 0) {
    const at::Tensor room =
        next.keys.new_empty({places_ == 0 ? rows : both_.size(0), 2, kGrowth, next.keys.size(1)});
    both_ = places_ == 0 ? room : at::cat({both_, room}, 2);
  }
  both_.narrow(0, 0, rows).select(2, places_++).copy_(at::stack({next.keys, next.values}, 1));
  if (kernels::UsesVectorProducts(kernels::Path::kFastest, both_)) {
    const at::Tensor own = at::arange(rows).unsqueeze(1);
    slots_ = slots_.defined() ? at::cat({slots_, own}, 1) : own;
  }
  const at::Tensor filled = both_.slice(2, 0, places_);
  return {filled.select(1, 0), filled.select(1, 1), slots_};
}

void KeyValueCache::KeepRows(const at::Tensor& rows) {
  if (!slots_.defined()) {
    both_ = both_.index_select(0, rows);
    return;
  }
  slots_ = slots_.index_select(0, rows);
  const int64_t missing = rows.numel() - both_.size(0);
  if (missing > 0) both_ = at::constant_pad_nd(both_, {0, 0, 0, 0, 0, 0, 0, missing});
}

Attention::Attention(torch::nn::Module& parent, AttentionShape shape) : shape_(std::move(shape)) {
  const auto add = [&](int64_t inputs, int64_t outputs, LinearOptions options) {
    const std::string& name = shape_.names.at(layers_.size());
    const auto& layer = layers_.emplace_back(std::make_shared<Linear>(inputs, outputs, options));
    if (!name.ends_with('_')) {
      parent.register_module(name, layer);
      return;
    }
    for (const auto& parameter : layer->named_parameters())
      parent.register_parameter(name + parameter.key(), parameter.value());
  };
  const std::vector<int64_t> widths = shape_.names.size() == 2
                                          ? std::vector{query_width() + 2 * key_width()}
                                          : std::vector{query_width(), key_width(), key_width()};
  for (const int64_t width : widths) {
    const bool has_bias = shape_.linear.has_bias && (shape_.keys_have_bias || layers_.size() != 1);
    add(shape_.width, width, {.has_bias = has_bias});
  }
  LinearOptions output = shape_.linear;
  output.has_bias = output.has_bias && shape_.output_has_bias;
  add(query_width(), shape_.width, output);
  if (!shape_.head_norm_epsilon) return;
  query_norm_ = AddRmsNorm(parent, "q_norm", shape_.head_width, *shape_.head_norm_epsilon);
  key_norm_ = AddRmsNorm(parent, "k_norm", shape_.head_width, *shape_.head_norm_epsilon);
}

at::Tensor Attention::ToItself(const at::Tensor& x, const Places& places, Dropout& dropout,
                               const Recall& recall) const {
  at::Tensor queries;
  KeysAndValues own;
  if (is_fused()) {
    const std::vector<at::Tensor> parts =
        (*layers_[0])(x, dropout).split_with_sizes({query_width(), key_width(), key_width()}, 1);
    queries = parts[0];
    own = {parts[1], parts[2]};
  } else {
    const at::Tensor input = kernels::ForProducts(x);
    own = Remember(input, dropout);
    queries = (*layers_[0])(input, dropout);
  }
  if (query_norm_ != nullptr) {
    const auto by_head = [&](const LayerNorm& norm, const at::Tensor& all) {
      return kernels::ForProducts(norm(all.reshape({-1, shape_.head_width}))).view(all.sizes());
    };
    queries = by_head(*query_norm_, queries);
    own.keys = by_head(*key_norm_, own.keys);
  }
  if (places.rotation.defined()) {
    queries = kernels::Rotate(queries, places.rotation, places.rotation_gap);
    own.keys = kernels::Rotate(own.keys, places.rotation.slice(1, 0, key_width() / 2).contiguous(),
                               places.rotation_gap);
  }
  return Attend(queries, recall ? recall(own) : own, places, dropout);
}

KeysAndValues Attention::Remember(const at::Tensor& states, const Dropout& dropout) const {
  if (is_fused()) {
    const std::vector<at::Tensor> parts =
        layers_[0]->Part(states, query_width(), query_width() + 2 * key_width()).chunk(2, 1);
    return {parts[0], parts[1]};
  }
  // With a cast for each layer, the layers' gradients add up in fp32.
  const at::Tensor input = kernels::ForProducts(states);
  return {(*layers_[1])(input, dropout), (*layers_[2])(input, dropout)};
}

at::Tensor Attention::ToSources(const at::Tensor& x, const KeysAndValues& memory,
                                const Places& places, Dropout& dropout,
                                at::Tensor* queries_seen) const {
  const at::Tensor queries =
      is_fused() ? layers_[0]->Part(x, 0, query_width()) : (*layers_[0])(x, dropout);
  if (queries_seen != nullptr) *queries_seen = queries;
  return Attend(queries, memory, places, dropout);
}

at::Tensor Attention::Scores(const at::Tensor& queries, const at::Tensor& keys,
                             int64_t head) const {
  const int64_t width = shape_.head_width;
  const int64_t key_head = head / (shape_.heads / shape_.key_heads);
  const at::Tensor own_keys = keys.narrow(1, key_head * width, width).contiguous();
  return kernels::Linear(queries.narrow(1, head * width, width), own_keys) * scale();
}

at::Tensor Attention::Attend(const at::Tensor& queries, const KeysAndValues& memory,
                             const Places& places, Dropout& dropout) const {
  kernels::AttentionOptions options{.heads = shape_.heads,
                                    .scale = scale(),
                                    .offset_bias = places.offset_bias,
                                    .is_causal = places.is_causal};
  if (shape_.drops_weights) options = dropout.Within(options);
  return (*layers_.back())(
      kernels::Attention(queries, places.queries, memory, places.keys, options), dropout);
}

}  // namespace lockstep
