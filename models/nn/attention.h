// The attention layer of every model, with its cache.
#pragma once

#include <cmath>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "models/nn/layers.h"
#include "models/nn/places.h"

namespace lockstep {

using kernels::KeysAndValues;

// One layer's keys and values for the places that a decoder has passed. It holds no gradients.
class KeyValueCache {
 public:
  // Adds a place to each row, and returns all places as [row, place, channel].
  KeysAndValues With(const KeysAndValues& next);
  void KeepRows(const at::Tensor& rows);

 private:
  at::Tensor both_;
  at::Tensor slots_;  // Where attention can follow these, KeepRows need not move the keys.
  int64_t places_ = 0;
};

// Maps the keys and values of a self-attention's inputs to all that its queries see, for example by
// adding those of a cache.
using Recall = std::function<KeysAndValues(const KeysAndValues& own)>;

struct AttentionShape {
  int64_t width;
  int64_t heads;
  int64_t key_heads = heads;  // With fewer, neighbouring heads share their keys and values.
  int64_t head_width = width / heads;
  bool scales_scores = true;
  bool drops_weights = false;
  // The layers for queries, keys, values and the output. With two names, the first layer computes
  // all three inputs. A name that ends in "_" is a prefix, as in PyTorch's "in_proj_weight".
  std::vector<std::string> names = {"q_proj", "k_proj", "v_proj", "out_proj"};
  LinearOptions linear = {};  // `avoids_fp16` applies to the output layer alone.
  // These count only if the other layers have a bias.
  bool keys_have_bias = true;
  bool output_has_bias = true;
  // With an epsilon, each head's queries and keys pass an RMSNorm, "q_norm" or "k_norm".
  std::optional<double> head_norm_epsilon = std::nullopt;
};

// Inputs and outputs are [row, width].
class Attention {
 public:
  // Adds its layers to `parent`.
  Attention(torch::nn::Module& parent, AttentionShape shape);

  // Without `recall`, the queries see the keys of x alone.
  at::Tensor ToItself(const at::Tensor& x, const Places& places, Dropout& dropout,
                      const Recall& recall = nullptr) const;

  // Returns the keys and values of an encoder's states, for any number of calls of ToSources.
  KeysAndValues Remember(const at::Tensor& states, const Dropout& dropout) const;
  // If `queries_seen` is not null, it gets the queries.
  at::Tensor ToSources(const at::Tensor& x, const KeysAndValues& memory, const Places& places,
                       Dropout& dropout, at::Tensor* queries_seen = nullptr) const;

  // Returns one head's scores before the softmax, as [query, key], for one sequence.
  at::Tensor Scores(const at::Tensor& queries, const at::Tensor& keys, int64_t head) const;

 private:
  bool is_fused() const { return layers_.size() == 2; }
  double scale() const { return shape_.scales_scores ? std::sqrt(1.0 / shape_.head_width) : 1; }
  int64_t query_width() const { return shape_.heads * shape_.head_width; }
  int64_t key_width() const { return shape_.key_heads * shape_.head_width; }
  at::Tensor Attend(const at::Tensor& queries, const KeysAndValues& memory, const Places& places,
                    Dropout& dropout) const;

  AttentionShape shape_;
  std::vector<std::shared_ptr<Linear>> layers_;  // In the order of the names.
  const LayerNorm* query_norm_ = nullptr;
  const LayerNorm* key_norm_ = nullptr;
};

}  // namespace lockstep
