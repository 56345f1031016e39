// The part of the flat buffers for which a rank holds the summed gradient and the optimizer's state
// (ZeRO: Rajbhandari et al. 2020).
#pragma once

#include <vector>

#include "comm/communicator.h"

namespace lockstep {

class Shard {
 public:
  // A span consists of whole blocks.
  struct Span {
    int64_t begin;
    int64_t size;
    int64_t packed_begin;

    at::Tensor In(const at::Tensor& flat) const { return flat.narrow(0, begin, size); }
    // Returns the span's part of a buffer that has only the shard's spans.
    at::Tensor InPacked(const at::Tensor& packed) const {
      return packed.narrow(0, packed_begin, size);
    }
    // Returns the span's part of a vector that has an entry for each block of the flat buffers.
    at::Tensor InBlocks(const at::Tensor& blocks) const;
  };

  // This shard holds all the weights.
  explicit Shard(int64_t flat_size) : spans_{{0, flat_size, 0}} {}

  // This shard holds this rank's part of each bucket, which is where a reduce-scatter leaves its
  // sums. Both sizes must be whole blocks for each rank. The communicator must outlive the shard.
  Shard(int64_t flat_size, int64_t bucket_size, Communicator& communicator);

  bool is_whole() const { return communicator_ == nullptr; }
  const std::vector<Span>& spans() const { return spans_; }
  int64_t size() const { return spans_.back().packed_begin + spans_.back().size; }

  // Unless the shard is whole, the next two are collectives.

  // Fills in the other ranks' spans of `flat`.
  absl::Status Complete(const at::Tensor& flat) const;

  // Returns the squared norm of all ranks' spans of the int64 or fp32 `sums`, as one fp64 element
  // on their device. It has the same bits however the blocks are shared out.
  absl::StatusOr<at::Tensor> SquaredNorm(const at::Tensor& sums) const;

 private:
  Communicator* communicator_ = nullptr;
  std::vector<Span> spans_;
};

}  // namespace lockstep
