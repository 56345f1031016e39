#include "trainer/store/shard.h"

#include "base/status.h"
#include "kernels/update/gradient_sum.h"

namespace lockstep {

using kernels::kBlockSize;

at::Tensor Shard::Span::InBlocks(const at::Tensor& blocks) const {
  return blocks.narrow(0, begin / kBlockSize, size / kBlockSize);
}

Shard::Shard(int64_t flat_size, int64_t bucket_size, Communicator& communicator)
    : communicator_(&communicator) {
  const int ranks = communicator.size();
  CHECK(flat_size % (ranks * kBlockSize) == 0 && bucket_size % (ranks * kBlockSize) == 0);
  for (int64_t begin = 0; begin < flat_size; begin += bucket_size) {
    const int64_t part = std::min(bucket_size, flat_size - begin) / ranks;
    spans_.push_back({begin + communicator.rank() * part, part, begin / ranks});
  }
}

absl::Status Shard::Complete(const at::Tensor& flat) const {
  if (is_whole()) return absl::OkStatus();
  const int ranks = communicator_->size();
  std::vector<std::unique_ptr<Collective>> gatherings;
  gatherings.reserve(spans_.size());
  for (const Span& span : spans_) {
    gatherings.push_back(communicator_->StartAllGather(
        flat.narrow(0, ranks * span.packed_begin, ranks * span.size)));
  }
  for (const auto& gathering : gatherings) RETURN_IF_ERROR(gathering->Wait());
  return absl::OkStatus();
}

absl::StatusOr<at::Tensor> Shard::SquaredNorm(const at::Tensor& sums) const {
  if (is_whole()) return kernels::OrderedSum(kernels::BlockSquares(sums));
  const at::Tensor squares =
      at::zeros({sums.numel() / kBlockSize}, sums.options().dtype(at::kDouble));
  for (const Span& span : spans_)
    span.InBlocks(squares).copy_(kernels::BlockSquares(span.In(sums)));
  // One rank alone has each block, so this sum rounds nothing.
  RETURN_IF_ERROR(communicator_->StartAllReduce(squares)->Wait());
  return kernels::OrderedSum(squares);
}

}  // namespace lockstep
