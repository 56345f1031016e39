// Sequences of unequal length that follow each other in the rows of a matrix, so that no work is
// spent on padding.
#pragma once

#include <span>
#include <vector>

#include "third_party/torch.h"

namespace lockstep::kernels {

// [sequence, place]: true from each sequence's length on.
at::Tensor IsPadding(std::span<const int64_t> lengths, int64_t places, at::Device device);

class Packing {
 public:
  // At least one length is positive.
  Packing(std::span<const int64_t> lengths, at::Device device);

  int64_t sequences() const { return std::ssize(starts_) - 1; }
  int64_t rows() const { return starts_.back(); }
  int64_t longest() const { return longest_; }
  int64_t start(int64_t sequence) const { return starts_[sequence]; }
  int64_t length(int64_t sequence) const { return starts_[sequence + 1] - starts_[sequence]; }

  // From [row, channel] to [sequence, place, channel] with zeros for padding, and back.
  at::Tensor Pad(const at::Tensor& packed) const;
  at::Tensor Pack(const at::Tensor& padded) const;

  // [sequence, place, 1], true for padding. Undefined if there is none.
  const at::Tensor& padding() const { return padding_; }
  // Each row's place in its sequence.
  std::vector<int64_t> Places() const;

 private:
  std::vector<int64_t> starts_{0};
  int64_t longest_;
  at::Tensor padding_;
  at::Tensor row_of_cell_;
  at::Tensor cell_of_row_;
};

}  // namespace lockstep::kernels
