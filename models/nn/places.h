// Where the rows of a batch lie in their sequences, and which keys each query attends to. The
// sequences follow each other in the rows of one matrix, without padding.
#pragma once

#include <span>
#include <vector>

#include "kernels/runtime/packing.h"
#include "third_party/torch.h"

namespace lockstep {

// In self-attention, a sequence's queries are at its last places. So when a decoder adds one token
// to its cache, positions, masks and rotations follow from the number of keys.
struct Places {
  // Returns the places of sequences that attend to themselves.
  static Places Of(std::span<const int64_t> lengths, at::Device device) {
    return {{lengths, device}};
  }

  kernels::Packing queries;
  kernels::Packing keys = queries;
  at::Tensor offset_bias = {};  // As in kernels::AttentionOptions.
  at::Tensor rotation = {};
  int64_t rotation_gap = 1;  // As in kernels::Rotate.
  bool is_causal = false;

  // These go from [sequence, place, channel] to the queries' [row, channel], and back with zeros.
  at::Tensor Pack(const at::Tensor& padded) const { return queries.Pack(padded); }
  at::Tensor Pad(const at::Tensor& packed) const { return queries.Pad(packed); }

  // Returns each query's position in its sequence, on the queries' device.
  at::Tensor Positions() const;
  // Returns the sinusoidal vector of each query's position, as [row, width].
  at::Tensor Waves(int64_t width) const;

  void HideLaterKeys() { is_causal = queries.longest() > 1; }
  // Has attention turn its queries and new keys by their positions (Su et al. 2021).
  void Rotate(int64_t heads, int64_t head_width);
  // It does the same as Llama does: it pairs the two halves of each head, and turns pair i by
  // rates[i] radians a position.
  void RotateHalves(int64_t heads, std::span<const double> rates);
};

}  // namespace lockstep
