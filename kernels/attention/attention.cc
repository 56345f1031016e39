#include "kernels/attention/attention.h"

#include "kernels/attention/attention_forms.h"
#include "kernels/dropout.h"

namespace lockstep::kernels {
namespace {

at::Tensor PlainAttention(const AttentionCall& call, Path path) {
  const auto& [queries, query_rows, memory, key_rows, options] = call;
  at::Tensor scores = ByHead(queries, query_rows, options.heads)
                          .matmul(ByHead(memory.keys, key_rows, options.heads).mT());
  if (options.scale != 1) scores.mul_(options.scale);
  if (options.offset_bias.defined())
    scores.add_(options.offset_bias.unfold(1, key_rows.longest(), 1).flip(1));
  const at::Tensor padding = IsPadding(key_rows.Lengths(), key_rows.longest(), scores.device());
  scores.masked_fill_(padding.unsqueeze(1).unsqueeze(1), -INFINITY);
  for (int64_t i = 0; options.is_causal && i < key_rows.sequences(); ++i) {
    const at::Tensor all = at::ones_like(scores[i][0], at::kBool);
    scores[i].masked_fill_(all.triu(key_rows.length(i) - query_rows.length(i) + 1), -INFINITY);
  }
  const at::Tensor weights =
      Dropout(scores.softmax(3), options.dropout_rate, options.dropout_key, path);
  return query_rows.PackByHead(weights.matmul(ByHead(memory.values, key_rows, options.heads)));
}

// Returns keys or values with a head for each head of the queries.
at::Tensor Unshared(const at::Tensor& x, int64_t width, int64_t heads) {
  const int64_t group = width / x.size(-1);
  if (group == 1) return x;
  return x.unflatten(-1, {heads / group, -1}).repeat_interleave(group, -2).flatten(-2);
}

}  // namespace

at::Tensor Attention(const at::Tensor& queries, const Packing& query_rows,
                     const KeysAndValues& memory, const Packing& key_rows,
                     const AttentionOptions& options, Path path) {
  const at::Tensor& bias = options.offset_bias;
  CHECK(queries.size(0) == query_rows.rows() && query_rows.sequences() == key_rows.sequences());
  CHECK(memory.keys.sizes() == memory.values.sizes() &&
        queries.size(1) % memory.keys.size(-1) == 0);
  CHECK(memory.keys.dim() == 3 ? memory.keys.size(1) == key_rows.longest()
                               : memory.keys.size(0) == key_rows.rows());
  CHECK(!bias.defined() || bias.size(1) == query_rows.longest() + key_rows.longest() - 1);
  if (UsesVectorProducts(path, queries))
    return VectorAttention({queries, query_rows, memory, key_rows, options});
  CHECK(!memory.slots.defined());
  const KeysAndValues unshared{Unshared(memory.keys, queries.size(1), options.heads),
                               Unshared(memory.values, queries.size(1), options.heads)};
  const AttentionCall call{queries, query_rows, unshared, key_rows, options};
  // The fused kernels would draw their dropout from ATen's generator, and their backward pass fails
  // on a GPU if only the bias needs a gradient.
  const bool trains_bias = at::GradMode::is_enabled() && bias.defined() && bias.requires_grad();
  if (path != Path::kAten && options.dropout_rate == 0 && !trains_bias)
    return FusedAttention(call, path);
  return UsesDeviceCode(path, queries) ? RecomputedAttention(call, path)
                                       : PlainAttention(call, path);
}

}  // namespace lockstep::kernels
