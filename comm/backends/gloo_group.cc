#include "comm/backends/gloo_group.h"

#include <climits>

namespace lockstep {

// It runs on one of the group's threads, and takes memory for one part only while it runs.
class GlooGroup::ReduceScatter final : public AsyncWork {
 public:
  ReduceScatter(GlooGroup& group, const at::Tensor& all, c10d::ReduceOp::RedOpType combine, int tag)
      : AsyncWork(group.getContext(tag), {}, c10d::OpType::_REDUCE_SCATTER_BASE, ++group.seq_,
                  c10d::kUnsetTimeout),
        group_(group),
        parts_(all.chunk(group.getSize())),
        combine_(combine),
        tag_(tag) {}

  // In each turn, a rank sends to one rank and receives from another.
  void run() override {
    const int rank = group_.getRank();
    const int ranks = group_.getSize();
    at::Tensor own = parts_[rank];
    std::vector<at::Tensor> theirs{at::empty_like(own)};
    for (int turn = 1; turn < ranks; ++turn) {
      const int receiver = (rank + turn) % ranks;
      std::vector<at::Tensor> sent{parts_[receiver]};
      const auto receiving = group_.recv(theirs, (rank + ranks - turn) % ranks, tag_);
      group_.send(sent, receiver, tag_)->wait();
      receiving->wait();
      if (combine_ == c10d::ReduceOp::SUM) own.add_(theirs[0]);
      if (combine_ == c10d::ReduceOp::MIN) at::minimum_out(own, own, theirs[0]);
      if (combine_ == c10d::ReduceOp::MAX) at::maximum_out(own, own, theirs[0]);
    }
  }

  const std::vector<at::Tensor> getInputTensors() override { return parts_; }
  const std::vector<at::Tensor> getOutputTensors() override { return {parts_[group_.getRank()]}; }

 private:
  GlooGroup& group_;
  const std::vector<at::Tensor> parts_;
  const c10d::ReduceOp::RedOpType combine_;
  const int tag_;
};

c10::intrusive_ptr<c10d::Work> GlooGroup::_reduce_scatter_base(
    at::Tensor&, at::Tensor& all, const c10d::ReduceScatterOptions& options) {
  const auto work = c10::make_intrusive<ReduceScatter>(*this, all, options.reduceOp,
                                                       static_cast<int>(nextTag() & INT_MAX));
  enqueue(work);
  return work;
}

}  // namespace lockstep
