// Multi-head attention between packed sequences. Except in fp16 on the CPU, no
// matrix of weights is kept for the backward pass.
#pragma once

#include "base/random.h"
#include "kernels/runtime/packing.h"
#include "kernels/runtime/path.h"
#include "third_party/torch.h"

namespace lockstep::kernels {

struct AttentionOptions {
  int64_t heads;
  double scale = 1;
  // May be undefined. With at most Q queries and K keys in a sequence it is fp32 [head, Q + K - 1],
  // and the score of query q and key k gains its element Q - 1 + k - q.
  at::Tensor offset_bias;
  double dropout_rate = 0;
  RandomKey dropout_key{0};
  // A sequence's queries are at the places of its last keys, and none sees the keys after its own.
  bool is_causal = false;
};

// [row, heads * channels]. Where they need no gradients, keys and values may instead be padded
// with finite numbers, as [sequence, place, heads * channels]. If they have fewer heads than the
// queries, neighbouring heads share them.
struct KeysAndValues {
  at::Tensor keys;
  at::Tensor values;
  // The vector code can also take padded keys from other rows, if each sequence has one query. This
  // int64 [sequence, place] then names the row of each key and value.
  at::Tensor slots = {};
};

// The queries of each sequence attend to its keys, of which it has at least one. The result has the
// queries' shape, [row, heads * channels].
at::Tensor Attention(const at::Tensor& queries, const Packing& query_rows,
                     const KeysAndValues& memory, const Packing& key_rows,
                     const AttentionOptions& options, Path path = Path::kFastest);

}  // namespace lockstep::kernels
