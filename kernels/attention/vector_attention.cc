// Attention on the CPU. As in Dao et al. (2022), it works on blocks of scores that stay in
// the cache, and keeps only each query's denominator. The backward pass computes the scores again.
#include "kernels/attention/attention_forms.h"
#include "kernels/dropout.h"
#include "kernels/runtime/cpu.h"
#include "kernels/runtime/differentiable.h"
#include "kernels/simd/scratch.h"
#include "kernels/simd/simd.h"
#include "kernels/sums.h"

namespace lockstep::kernels {
namespace {

using simd::Addend;
using simd::OutMatrix;

// These are the positions in the list of saved tensors.
enum Saved { kQueries, kKeys, kValues, kBias, kOutput, kDenominators };

class PackedAttention {
 public:
  PackedAttention(const AttentionCall& call, bool skips_few_queries)
      : query_rows_(call.query_rows),
        key_rows_(call.key_rows),
        heads_(call.options.heads),
        channels_(call.queries.size(1) / heads_),
        group_(call.queries.size(1) / call.memory.keys.size(-1)),
        is_causal_(call.options.is_causal),
        skips_few_queries_(skips_few_queries),
        multiply_(MultiplierFor(call.queries)),
        scale_(call.options.scale),
        mask_(MakeMask(tasks() * query_rows_.longest() * key_rows_.longest(),
                       call.options.dropout_rate, call.options.dropout_key)) {}

  // It adds the output and the denominators to the four inputs in `saved`.
  at::Tensor Forward(Tensors& saved) const {
    saved.push_back(at::empty(saved[kQueries].sizes(), at::kFloat));
    saved.push_back(at::empty({query_rows_.rows(), heads_, 2}, at::kFloat));
    ForEachBlock([&](const Block& block) {
      const OutMatrix weights =
          Products(Queries(saved[kQueries], block), Keys(saved[kKeys], block), simd::Room::kScores);
      const OutMatrix out = Queries(saved[kOutput], block);
      const auto scale_row = [&](int64_t row, float factor) {
        for (float& value : std::span(out.at(row, 0), channels_)) value *= factor;
      };
      const bool is_first = block.first_key == 0;
      for (int64_t row = 0; row < out.rows; ++row) {
        simd::Denominator& denominator = DenominatorOf(saved, block, row);
        if (is_first) denominator = {};
        const float factor =
            simd::AddToSoftmax(Row(saved[kBias], block, row), denominator, weights.at(row, 0));
        if (!is_first && factor != 1) scale_row(row, factor);
      }
      multiply_(weights.Read(), Keys(saved[kValues], block).Read(),
                is_first ? Addend{} : Addend::Of(out), out);
      for (int64_t row = 0; block.is_last && row < out.rows; ++row)
        scale_row(row, 1 / DenominatorOf(saved, block, row).sum);
    });
    return saved[kOutput];
  }

  Tensors Backward(const Tensors& saved, const at::Tensor& given, bool to_bias) const {
    Tensors gradients{at::empty(given.sizes(), at::kFloat),
                      at::zeros(saved[kKeys].sizes(), at::kFloat),
                      at::zeros(saved[kValues].sizes(), at::kFloat), at::Tensor()};
    const at::Tensor& bias = saved[kBias];
    const at::Tensor of_bias =
        to_bias ? at::zeros({query_rows_.sequences(), heads_, bias.size(1)}, at::kFloat)
                : at::Tensor();
    std::vector<float> expected(query_rows_.rows() * heads_);
    ForEachBlock([&](const Block& block) {
      const OutMatrix queries = Queries(saved[kQueries], block);
      const OutMatrix keys = Keys(saved[kKeys], block);
      const OutMatrix weights = Products(queries, keys, simd::Room::kScores);
      const OutMatrix of_scores =
          Products(Queries(given, block), Keys(saved[kValues], block), simd::Room::kScoreGradients);
      const OutMatrix out = Queries(saved[kOutput], block);
      const OutMatrix of_out = Queries(given, block);
      for (int64_t row = 0; row < weights.rows; ++row) {
        float& own_expected = expected[QueryAndHead(block, row)];
        if (block.first_key == 0)
          own_expected = simd::Dot(out.at(row, 0), of_out.at(row, 0), channels_);
        simd::SoftmaxGradient(
            Row(bias, block, row), DenominatorOf(saved, block, row), own_expected,
            weights.at(row, 0), of_scores.at(row, 0),
            to_bias ? Out(of_bias) + block.task * bias.size(1) + Offset(block, row) : nullptr);
      }
      const OutMatrix of_queries = Queries(gradients[kQueries], block);
      const OutMatrix of_keys = Keys(gradients[kKeys], block);
      const OutMatrix of_values = Keys(gradients[kValues], block);
      multiply_(of_scores.Read(), keys.Read(),
                block.first_key == 0 ? Addend{} : Addend::Of(of_queries), of_queries);
      multiply_(of_scores.Read().Transposed(), queries.Read(), Addend::Of(of_keys), of_keys);
      multiply_(weights.Read().Transposed(), of_out.Read(), Addend::Of(of_values), of_values);
    });
    if (to_bias) gradients[kBias] = SumAlong(of_bias, 0)[0];
    return gradients;
  }

 private:
  static constexpr int64_t kKeysInBlock = 256;
  // With fewer queries, a causal block has fewer scores that are computed and then hidden.
  int64_t queries_in_block() const { return is_causal_ ? 96 : 252; }

  struct Block {
    int64_t task;  // The work on one head of one sequence is a task.
    int64_t first_query;
    int64_t first_key;
    int64_t keys;
    bool is_last;  // Its queries see no later keys.
  };

  int64_t tasks() const { return query_rows_.sequences() * heads_; }

  int64_t KeysSeen(int64_t task, int64_t query) const {
    const int64_t later_queries = query_rows_.length(task / heads_) - 1 - query;
    return key_rows_.length(task / heads_) - (is_causal_ ? std::max<int64_t>(later_queries, 0) : 0);
  }

  // The heads that share their keys run on one thread, since they add to the same gradients.
  void ForEachBlock(absl::FunctionRef<void(const Block&)> body) const {
    ForEachPart(tasks(), group_, [&](int64_t first_task, int64_t) {
      for (int64_t task = first_task; task < first_task + group_; ++task) {
        const int64_t queries = query_rows_.length(task / heads_);
        if (skips_few_queries_ && HasFewQueries(queries, is_causal_)) return;
        for (int64_t query = 0; query < queries; query += queries_in_block()) {
          const int64_t keys = KeysSeen(task, query + queries_in_block() - 1);
          for (int64_t key = 0; key < keys; key += kKeysInBlock)
            body(
                {task, query, key, std::min(kKeysInBlock, keys - key), key + kKeysInBlock >= keys});
        }
      }
    });
  }

  OutMatrix Head(const at::Tensor& x, const Packing& rows, int64_t sequence, int64_t head) const {
    const int64_t first = (x.dim() == 3 ? sequence : rows.start(sequence)) * x.stride(0);
    return {Out(x) + first + head * channels_, rows.length(sequence), channels_, x.stride(-2)};
  }
  OutMatrix Queries(const at::Tensor& x, const Block& block) const {
    return Head(x, query_rows_, block.task / heads_, block.task % heads_)
        .Rows(block.first_query, queries_in_block());
  }
  OutMatrix Keys(const at::Tensor& x, const Block& block) const {
    return Head(x, key_rows_, block.task / heads_, block.task % heads_ / group_)
        .Rows(block.first_key, block.keys);
  }

  OutMatrix Products(OutMatrix queries, OutMatrix keys, simd::Room room) const {
    // The rows are an odd number of cache lines apart, so that they do not evict each other.
    constexpr int64_t kStride = kKeysInBlock + 16;
    const OutMatrix out{simd::Scratch(room, queries.rows * kStride), queries.rows, keys.rows,
                        kStride};
    multiply_(queries.Read(), keys.Read().Transposed(), {}, out);
    return out;
  }

  // Returns the index into an array of [query, head].
  int64_t QueryAndHead(const Block& block, int64_t row) const {
    return (query_rows_.start(block.task / heads_) + block.first_query + row) * heads_ +
           block.task % heads_;
  }
  simd::Denominator& DenominatorOf(const Tensors& saved, const Block& block, int64_t row) const {
    auto* all = static_cast<simd::Denominator*>(saved[kDenominators].data_ptr());
    return all[QueryAndHead(block, row)];
  }

  int64_t Offset(const Block& block, int64_t row) const {
    return query_rows_.longest() - 1 - block.first_query - row + block.first_key;
  }

  // The mask is that of the padded weights, [sequence, head, query, key].
  simd::ScoreRow Row(const at::Tensor& bias, const Block& block, int64_t row) const {
    const int64_t query = block.first_query + row;
    const int64_t padded_row = block.task * query_rows_.longest() + query;
    return {.size = block.keys,
            .visible =
                std::clamp<int64_t>(KeysSeen(block.task, query) - block.first_key, 0, block.keys),
            .scale = scale_,
            .bias = bias.defined()
                        ? In(bias) + block.task % heads_ * bias.stride(0) + Offset(block, row)
                        : nullptr,
            .mask = MaskFrom(mask_, padded_row * key_rows_.longest() + block.first_key)};
  }

  Packing query_rows_;
  Packing key_rows_;
  int64_t heads_;
  int64_t channels_;
  int64_t group_;  // So many heads share their keys and values.
  bool is_causal_;
  bool skips_few_queries_;
  simd::Multiplier multiply_;
  float scale_;
  simd::DropoutMask mask_;
};

}  // namespace

at::Tensor VectorAttention(const AttentionCall& call) {
  const at::Tensor& bias = call.options.offset_bias;
  const Tensors inputs{call.queries, call.memory.keys, call.memory.values, bias};
  const bool only_infers =
      call.options.dropout_rate == 0 &&
      (!at::GradMode::is_enabled() || std::ranges::none_of(inputs, &at::Tensor::requires_grad));
  if (only_infers && HasFewQueries(call.query_rows.longest(), call.options.is_causal)) {
    at::Tensor out = at::empty(call.queries.sizes(), at::kFloat);
    AttendWithFewQueries(call, out);
    return out;
  }
  CHECK(!call.memory.slots.defined());
  const PackedAttention attention(call, /*skips_few_queries=*/only_infers);
  const auto forward = [&](Tensors& saved) {
    for (const at::Tensor& x : inputs)
      saved.push_back(x.defined() && x.stride(-1) != 1 ? x.contiguous() : x);
    at::Tensor out = attention.Forward(saved);
    if (only_infers) AttendWithFewQueries(call, out);
    return out;
  };
  return Differentiable(inputs, forward,
                        [attention, to_bias = bias.defined() && bias.requires_grad()](
                            const at::Tensor& gradient, const Tensors& saved) {
                          return attention.Backward(saved, gradient.contiguous(), to_bias);
                        });
}

}  // namespace lockstep::kernels
