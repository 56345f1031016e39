#include "comm/backends/gloo_group.h"

#include <climits>

namespace lockstep {

class GlooGroup::Turns final : public AsyncWork {
 public:
  Turns(GlooGroup& group, c10d::OpType type, at::Tensor output, Turn turn, int tag)
      : AsyncWork(group.getContext(tag), {}, type, ++group.seq_, c10d::kUnsetTimeout),
        group_(group),
        output_(std::move(output)),
        turn_(std::move(turn)),
        tag_(tag) {}

  void run() override {
    const int ranks = group_.getSize();
    for (int gap = 1; gap < ranks; ++gap) {
      const int receiver = (group_.getRank() + gap) % ranks;
      const int sender = (group_.getRank() + ranks - gap) % ranks;
      turn_(receiver, sender, [&](const at::Tensor& sent, const at::Tensor& received) {
        std::vector<at::Tensor> incoming{received};
        std::vector<at::Tensor> outgoing{sent};
        const auto receiving = group_.recv(incoming, sender, tag_);
        group_.send(outgoing, receiver, tag_)->wait();
        receiving->wait();
      });
    }
  }

  const std::vector<at::Tensor> getInputTensors() override { return {output_}; }
  const std::vector<at::Tensor> getOutputTensors() override { return {output_}; }

 private:
  GlooGroup& group_;
  const at::Tensor output_;
  const Turn turn_;
  const int tag_;
};

GlooGroup::WorkPointer GlooGroup::StartTurns(c10d::OpType type, const at::Tensor& output,
                                             Turn turn) {
  const auto work = c10::make_intrusive<Turns>(*this, type, output, std::move(turn),
                                               static_cast<int>(nextTag() & INT_MAX));
  enqueue(work);
  return work;
}

GlooGroup::WorkPointer GlooGroup::_reduce_scatter_base(at::Tensor& own, at::Tensor& all,
                                                       const c10d::ReduceScatterOptions& options) {
  return StartTurns(c10d::OpType::_REDUCE_SCATTER_BASE, own,
                    [own, parts = all.tensor_split(getSize()), combine = options.reduceOp.op_](
                        int receiver, int, const Exchange& exchange) mutable {
                      const at::Tensor theirs = at::empty_like(own);
                      exchange(parts[receiver], theirs);
                      if (combine == c10d::ReduceOp::SUM) own.add_(theirs);
                      if (combine == c10d::ReduceOp::MIN) at::minimum_out(own, own, theirs);
                      if (combine == c10d::ReduceOp::MAX) at::maximum_out(own, own, theirs);
                    });
}

GlooGroup::WorkPointer GlooGroup::_allgather_base(at::Tensor& all, at::Tensor& own,
                                                  const c10d::AllgatherOptions&) {
  return StartTurns(
      c10d::OpType::_ALLGATHER_BASE, all,
      [own, parts = all.tensor_split(getSize())](int, int sender, const Exchange& exchange) {
        exchange(own, parts[sender]);
      });
}

GlooGroup::WorkPointer GlooGroup::alltoall_base(at::Tensor& received, at::Tensor& sent,
                                                std::vector<int64_t>&, std::vector<int64_t>&,
                                                const c10d::AllToAllOptions&) {
  return StartTurns(c10d::OpType::ALLTOALL_BASE, received,
                    [from = sent.tensor_split(getSize()), to = received.tensor_split(getSize())](
                        int receiver, int sender, const Exchange& exchange) {
                      exchange(from[receiver], to[sender]);
                    });
}

}  // namespace lockstep
