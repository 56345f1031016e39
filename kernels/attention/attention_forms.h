// The forms of Attention, which has checked their arguments.
#pragma once

#include "kernels/attention/attention.h"

namespace lockstep::kernels {

struct AttentionCall {
  const at::Tensor& queries;
  const Packing& query_rows;
  const KeysAndValues& memory;
  const Packing& key_rows;
  const AttentionOptions& options;
};

// Vector code, for the CPU.
at::Tensor VectorAttention(const AttentionCall& call);

// Says whether a sequence has so few queries that AttendWithFewQueries can take it. The other
// sequences of the batch have no say in that.
inline bool HasFewQueries(int64_t queries, bool is_causal) {
  return queries <= (is_causal ? 1 : 8);
}

// Writes the rows of `out` for those sequences. It has no dropout and no backward pass.
void AttendWithFewQueries(const AttentionCall& call, const at::Tensor& out);

// LibTorch's fused attention. It has no dropout, and the bias gets no gradient.
at::Tensor FusedAttention(const AttentionCall& call, Path path);

// Batched products around our device code. It keeps no scores, and the backward pass computes them
// again.
at::Tensor RecomputedAttention(const AttentionCall& call, Path path);

// Returns keys or values, packed or padded, as [sequence, head, place, channel].
inline at::Tensor ByHead(const at::Tensor& x, const Packing& rows, int64_t heads) {
  return x.dim() == 3 ? x.unflatten(2, {heads, -1}).transpose(1, 2)
                      : rows.PadByHead(x, heads, rows.longest());
}

}  // namespace lockstep::kernels
