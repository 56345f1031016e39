// Attention in a decoder's step on the CPU, where each sequence has only its beams as queries.
#include "kernels/attention/attention_forms.h"
#include "kernels/runtime/cpu.h"
#include "kernels/simd/simd.h"

namespace lockstep::kernels {
namespace {

// Returns where each key of a sequence starts.
std::vector<int64_t> OffsetsOf(const KeysAndValues& memory, const Packing& rows, int64_t sequence) {
  const at::IntArrayRef strides = memory.keys.strides();
  const int64_t* slots = memory.slots.defined() ? memory.slots.const_data_ptr<int64_t>() +
                                                      sequence * memory.slots.stride(0)
                                                : nullptr;
  std::vector<int64_t> offsets(rows.length(sequence));
  for (int64_t place = 0; place < std::ssize(offsets); ++place) {
    offsets[place] =
        strides.size() == 2
            ? (rows.start(sequence) + place) * strides[0]
            : (slots != nullptr ? slots[place] : sequence) * strides[0] + place * strides[1];
  }
  return offsets;
}

}  // namespace

void AttendWithFewQueries(const AttentionCall& call, const at::Tensor& out) {
  const auto& [given_queries, query_rows, given_memory, key_rows, options] = call;
  const at::Tensor queries = given_queries.contiguous();
  KeysAndValues memory = given_memory;
  if (memory.keys.strides() != memory.values.strides() || memory.keys.stride(-1) != 1)
    memory = {memory.keys.contiguous(), memory.values.contiguous(), memory.slots};
  const at::Tensor bias =
      options.offset_bias.defined() ? options.offset_bias.contiguous() : at::Tensor();
  const int64_t channels = queries.size(1) / options.heads;
  const int64_t key_heads = memory.keys.size(-1) / channels;
  const int64_t group = options.heads / key_heads;
  // Threads that would have no sequence take some of the heads.
  const int64_t parts =
      std::clamp<int64_t>(at::get_num_threads() / query_rows.sequences(), 1, key_heads);
  ForEachPart(query_rows.sequences() * parts, 1, [&](int64_t task, int64_t) {
    const int64_t sequence = task / parts;
    const int64_t count = query_rows.length(sequence);
    if (count == 0 || !HasFewQueries(count, options.is_causal)) return;
    const int64_t first = task % parts * key_heads / parts;
    const int64_t heads = ((task % parts + 1) * key_heads / parts - first) * group;
    const auto own = [&](const at::Tensor& x) {
      return AsMatrix(x)
          .Rows(query_rows.start(sequence), count)
          .Columns(first * group * channels, heads * channels);
    };
    const int64_t bias_stride = bias.defined() ? bias.stride(0) : 0;
    simd::Attend(
        {.queries = own(queries).Read(),
         .heads = heads,
         .group = group,
         .offsets = OffsetsOf(memory, key_rows, sequence),
         .keys = In(memory.keys) + first * channels,
         .values = In(memory.values) + first * channels,
         .scale = static_cast<float>(options.scale),
         .bias = bias.defined() ? In(bias) + first * group * bias_stride + query_rows.longest() - 1
                                : nullptr,
         .bias_stride = bias_stride},
        own(out));
  });
}

}  // namespace lockstep::kernels
