// Attention on a GPU.
#include <ATen/ceil_div.h>

#include "kernels/attention/attention_forms.h"
#include "kernels/device/attention_work.h"
#include "kernels/device/launch.h"
#include "kernels/dropout.h"
#include "kernels/runtime/differentiable.h"

namespace lockstep::kernels {
namespace {

using device::FloatsOf;

// Tensor cores and the fused kernels need rows that start at a multiple of 16 bytes.
int64_t AlignedPlaces(const Packing& key_rows) {
  return at::round_up<int64_t>(key_rows.longest(), 8);
}

device::OffsetBias OffsetBiasOf(const at::Tensor& bias, const Packing& query_rows) {
  if (!bias.defined()) return {};
  CHECK(bias.size(1) == 1 || bias.stride(1) == 1);
  return {bias.const_data_ptr<float>(), bias.stride(0), query_rows.longest() - 1};
}

std::optional<at::Tensor> MaskOf(const AttentionCall& call, Path path) {
  const auto& [queries, query_rows, memory, key_rows, options] = call;
  const bool has_bias = options.offset_bias.defined();
  const bool by_query = has_bias || options.is_causal;
  if (!by_query && !key_rows.has_padding()) return std::nullopt;
  const at::Tensor mask =
      queries.new_empty({key_rows.sequences(), has_bias ? options.heads : 1,
                         by_query ? query_rows.longest() : 1, AlignedPlaces(key_rows)},
                        ProductType(queries));
  device::Launch(
      device::AttentionMask{{query_rows.OnDevice(), key_rows.OnDevice(), options.is_causal},
                            OffsetBiasOf(options.offset_bias, query_rows),
                            FloatsOf(mask),
                            mask.size(1),
                            mask.size(2),
                            mask.size(3)},
      device::RowGroups(mask.numel() / mask.size(3)), mask.device(), path);
  return mask.slice(3, 0, key_rows.longest());
}

// Its tensors are [sequence * head, place, channel].
class Recomputed {
 public:
  Recomputed(const AttentionCall& call, Path path)
      : query_rows_(call.query_rows),
        key_rows_(call.key_rows),
        heads_(call.options.heads),
        is_causal_(call.options.is_causal),
        scale_(call.options.scale),
        mask_(MakeMask(key_rows_.sequences() * heads_ * query_rows_.longest() * key_rows_.longest(),
                       call.options.dropout_rate, call.options.dropout_key)),
        path_(path) {}

  // `inputs` are the queries, keys, values and offset bias.
  at::Tensor Forward(const Tensors& inputs) const {
    return Weights(inputs, /*gradients=*/{}).bmm(inputs[2]);
  }

  Tensors Backward(const Tensors& inputs, const at::Tensor& given, bool to_bias) const {
    const at::Tensor of_scores = given.bmm(inputs[2].mT()).contiguous();
    const at::Tensor of_values = Weights(inputs, of_scores).mT().bmm(given);
    return {of_scores.bmm(inputs[1]), of_scores.mT().bmm(inputs[0]), of_values,
            to_bias ? BiasGradient(of_scores) : at::Tensor()};
  }

 private:
  // It also turns the weights' `gradients`, if they are defined, into the scores'.
  at::Tensor Weights(const Tensors& inputs, const at::Tensor& gradients) const {
    at::Tensor scores = inputs[0].bmm(inputs[1].mT()).contiguous();
    const device::AttentionWeights work{
        .sight = {query_rows_.OnDevice(), key_rows_.OnDevice(), is_causal_},
        .bias = OffsetBiasOf(inputs[3], query_rows_),
        .scores = FloatsOf(scores),
        .gradients = FloatsOf(gradients),
        .heads = heads_,
        .stride = scores.size(2),
        .scale = scale_,
        .mask = mask_};
    device::Launch(work, device::RowGroups(work.Rows()), scores.device(), path_);
    return scores;
  }

  at::Tensor BiasGradient(const at::Tensor& of_scores) const {
    const int64_t queries = query_rows_.longest();
    const int64_t keys = key_rows_.longest();
    const at::Tensor sums =
        of_scores.new_empty({key_rows_.sequences(), heads_, queries + keys - 1}, at::kFloat);
    device::Launch(
        device::OffsetBiasGradient{FloatsOf(of_scores), sums.data_ptr<float>(), sums.numel(),
                                   queries, keys, of_scores.size(2), scale_},
        device::ElementGroups(sums.numel()), sums.device(), path_);
    return sums.sum(0);
  }

  Packing query_rows_;
  Packing key_rows_;
  int64_t heads_;
  bool is_causal_;
  double scale_;
  simd::DropoutMask mask_;
  Path path_;
};

}  // namespace

at::Tensor FusedAttention(const AttentionCall& call, Path path) {
  const auto& [queries, query_rows, memory, key_rows, options] = call;
  // With a key for each query, the padding comes later than every query, so no mask is needed.
  const bool is_triangle =
      options.is_causal && query_rows.rows() == key_rows.rows() && !options.offset_bias.defined();
  return query_rows.PackByHead(at::scaled_dot_product_attention(
      ByHead(queries, query_rows, options.heads), ByHead(memory.keys, key_rows, options.heads),
      ByHead(memory.values, key_rows, options.heads),
      is_triangle ? std::nullopt : MaskOf(call, path), /*dropout_p=*/0, is_triangle,
      options.scale));
}

at::Tensor RecomputedAttention(const AttentionCall& call, Path path) {
  const auto& [queries, query_rows, memory, key_rows, options] = call;
  CHECK_EQ(memory.keys.dim(), 2);
  const auto by_task = [&](const at::Tensor& x, const Packing& rows, int64_t places) {
    return rows.PadByHead(x.to(ProductType(x)), options.heads, places).flatten(0, 1);
  };
  const at::Tensor& bias = options.offset_bias;
  const Tensors inputs{by_task(queries, query_rows, query_rows.longest()),
                       by_task(memory.keys, key_rows, AlignedPlaces(key_rows)),
                       by_task(memory.values, key_rows, AlignedPlaces(key_rows)), bias};
  const Recomputed attention(call, path);
  const at::Tensor attended = Differentiable(
      inputs, [&](Tensors& saved) { return attention.Forward(saved = inputs); },
      [attention, to_bias = bias.defined() && bias.requires_grad()](const at::Tensor& gradient,
                                                                    const Tensors& saved) {
        return attention.Backward(saved, gradient, to_bias);
      });
  return query_rows.PackByHead(attended.unflatten(0, {-1, options.heads}));
}

}  // namespace lockstep::kernels
