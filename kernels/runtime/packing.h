// Sequences of unequal length that follow each other in the rows of a matrix, so that no work is
// spent on padding.
#pragma once

#include <span>
#include <vector>

#include "kernels/device/packing_work.h"
#include "third_party/torch.h"

namespace lockstep::kernels {

// Returns [sequence, place], which is true from each sequence's length on.
at::Tensor IsPadding(std::span<const int64_t> lengths, int64_t places, at::Device device);

class Packing {
 public:
  // At least one length must be positive.
  Packing(std::span<const int64_t> lengths, at::Device device);

  at::Device device() const { return device_; }
  int64_t sequences() const { return std::ssize(starts_) - 1; }
  int64_t rows() const { return starts_.back(); }
  int64_t longest() const { return longest_; }
  int64_t start(int64_t sequence) const { return starts_[sequence]; }
  int64_t length(int64_t sequence) const { return starts_[sequence + 1] - starts_[sequence]; }
  bool has_padding() const { return rows() < sequences() * longest_; }

  // These go from [row, channel] to [sequence, place, channel] with zeros for padding, and back.
  // Pack ignores places beyond the longest sequence. Either may return a view.
  at::Tensor Pad(const at::Tensor& packed) const {
    return PadByHead(packed, 1, longest_).squeeze(1);
  }
  at::Tensor Pack(const at::Tensor& padded) const { return PackByHead(padded.unsqueeze(1)); }

  // These do the same from [row, head * channel] to [sequence, head, place, channel], and back.
  at::Tensor PadByHead(const at::Tensor& packed, int64_t heads, int64_t places) const;
  at::Tensor PackByHead(const at::Tensor& padded) const;

  std::vector<int64_t> Lengths() const;

  // Describes the sequences to device code. The result is valid while this object or a copy lives.
  device::Sequences OnDevice() const;

 private:
  void MoveRows(const at::Tensor& packed, const at::Tensor& padded, bool pads) const;

  std::vector<int64_t> starts_{0};
  int64_t longest_;
  at::Device device_;
  at::Tensor starts_on_device_;  // It is undefined if there is no padding.
};

}  // namespace lockstep::kernels
