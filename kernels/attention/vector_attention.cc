// Attention in fp32 on the CPU. It keeps no scores, and the backward pass computes them again.
#include "kernels/attention/attention_forms.h"
#include "kernels/dropout.h"
#include "kernels/runtime/cpu.h"
#include "kernels/runtime/differentiable.h"
#include "kernels/simd/scratch.h"
#include "kernels/simd/simd.h"

namespace lockstep::kernels {
namespace {

using simd::Addend;
using simd::OutMatrix;

// The work on one head of one sequence is a task.
class PackedAttention {
 public:
  PackedAttention(Packing query_rows, Packing key_rows, const AttentionOptions& options)
      : query_rows_(std::move(query_rows)),
        key_rows_(std::move(key_rows)),
        heads_(options.heads),
        scale_(options.scale),
        mask_(MakeMask(tasks() * query_rows_.longest() * key_rows_.longest(), options.dropout_rate,
                       options.dropout_key)) {}

  // `inputs` are the queries, keys, values and offset bias.
  at::Tensor Forward(const Tensors& inputs) const {
    at::Tensor out = at::empty(inputs[0].sizes(), at::kFloat);
    ForEachBlock([&](const Block& block) {
      const OutMatrix weights =
          Products(Queries(inputs[0], block), Keys(inputs[1], block), simd::Room::kScores);
      for (int64_t row = 0; row < weights.rows; ++row)
        simd::Softmax(Row(inputs[3], block, row), weights.at(row, 0));
      simd::Multiply(weights.Read(), Keys(inputs[2], block).Read(), {}, Queries(out, block));
    });
    return out;
  }

  Tensors Backward(const Tensors& inputs, const at::Tensor& given) const {
    Tensors gradients{at::empty(given.sizes(), at::kFloat),
                      at::zeros(inputs[1].sizes(), at::kFloat),
                      at::zeros(inputs[2].sizes(), at::kFloat), at::Tensor()};
    const at::Tensor& bias = inputs[3];
    const at::Tensor of_bias =
        bias.defined() ? at::zeros({query_rows_.sequences(), heads_, bias.size(1)}, at::kFloat)
                       : at::Tensor();
    ForEachBlock([&](const Block& block) {
      const OutMatrix queries = Queries(inputs[0], block);
      const OutMatrix keys = Keys(inputs[1], block);
      const OutMatrix weights = Products(queries, keys, simd::Room::kScores);
      const OutMatrix of_scores =
          Products(Queries(given, block), Keys(inputs[2], block), simd::Room::kScoreGradients);
      for (int64_t row = 0; row < weights.rows; ++row) {
        simd::SoftmaxGradient(Row(bias, block, row), weights.at(row, 0), of_scores.at(row, 0),
                              bias.defined()
                                  ? Out(of_bias) + block.task * bias.size(1) + Offset(block, row)
                                  : nullptr);
      }
      const OutMatrix of_keys = Keys(gradients[1], block);
      const OutMatrix of_values = Keys(gradients[2], block);
      simd::Multiply(of_scores.Read(), keys.Read(), {}, Queries(gradients[0], block));
      simd::Multiply(of_scores.Read().Transposed(), queries.Read(), Addend::Of(of_keys), of_keys);
      simd::Multiply(weights.Read().Transposed(), Queries(given, block).Read(),
                     Addend::Of(of_values), of_values);
    });
    if (bias.defined()) gradients[3] = of_bias.sum(0);
    return gradients;
  }

 private:
  // So many queries' scores stay in the cache.
  static constexpr int64_t kQueriesInBlock = 144;

  struct Block {
    int64_t task;
    int64_t first_query;
  };

  int64_t tasks() const { return query_rows_.sequences() * heads_; }

  void ForEachBlock(absl::FunctionRef<void(const Block&)> body) const {
    ForEachPart(tasks(), 1, [&](int64_t task, int64_t) {
      for (int64_t first = 0; first < query_rows_.length(task / heads_); first += kQueriesInBlock)
        body({task, first});
    });
  }

  OutMatrix Head(const at::Tensor& x, const Packing& rows, int64_t task) const {
    const int64_t sequence = task / heads_;
    const int64_t channels = x.size(-1) / heads_;
    const int64_t first = (x.dim() == 3 ? sequence : rows.start(sequence)) * x.stride(0);
    return {Out(x) + first + task % heads_ * channels, rows.length(sequence), channels,
            x.stride(-2)};
  }
  OutMatrix Queries(const at::Tensor& x, const Block& block) const {
    return Head(x, query_rows_, block.task).Rows(block.first_query, kQueriesInBlock);
  }
  OutMatrix Keys(const at::Tensor& x, const Block& block) const {
    return Head(x, key_rows_, block.task);
  }

  static OutMatrix Products(OutMatrix queries, OutMatrix keys, simd::Room room) {
    const int64_t stride = simd::RoundUp(keys.rows, simd::kScoreRowUnit);
    const OutMatrix out{simd::Scratch(room, queries.rows * stride), queries.rows, keys.rows,
                        stride};
    simd::Multiply(queries.Read(), keys.Read().Transposed(), {}, out);
    return out;
  }

  int64_t Offset(const Block& block, int64_t row) const {
    return query_rows_.longest() - 1 - block.first_query - row;
  }

  // The mask is that of the padded weights, [sequence, head, query, key].
  simd::ScoreRow Row(const at::Tensor& bias, const Block& block, int64_t row) const {
    const int64_t padded_row = block.task * query_rows_.longest() + block.first_query + row;
    return {.size = key_rows_.length(block.task / heads_),
            .scale = scale_,
            .bias = bias.defined()
                        ? In(bias) + block.task % heads_ * bias.stride(0) + Offset(block, row)
                        : nullptr,
            .mask = MaskFrom(mask_, padded_row * key_rows_.longest())};
  }

  Packing query_rows_;
  Packing key_rows_;
  int64_t heads_;
  float scale_;
  simd::DropoutMask mask_;
};

}  // namespace

at::Tensor VectorAttention(const AttentionCall& call) {
  const auto& [queries, query_rows, memory, key_rows, options] = call;
  const PackedAttention attention(query_rows, key_rows, options);
  const Tensors inputs{queries, memory.keys, memory.values, options.offset_bias};
  const auto forward = [&](Tensors& saved) {
    for (const at::Tensor& x : inputs)
      saved.push_back(x.defined() && x.stride(-1) != 1 ? x.contiguous() : x);
    return attention.Forward(saved);
  };
  return Differentiable(inputs, forward,
                        [attention](const at::Tensor& gradient, const Tensors& saved) {
                          return attention.Backward(saved, gradient.contiguous());
                        });
}

}  // namespace lockstep::kernels
