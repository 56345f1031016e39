#pragma once

#include "third_party/torch.h"

#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>

namespace lockstep {

// c10d's Gloo backend with three collectives of our own. Its reduce-scatter is an all-reduce of a
// copy, which sends twice the bytes. Its all-gather and all-to-all send before they ask to receive,
// so the request waits behind the data, and the two directions of a link take turns.
class GlooGroup final : public c10d::ProcessGroupGloo {
 public:
  using ProcessGroupGloo::ProcessGroupGloo;
  using WorkPointer = c10::intrusive_ptr<c10d::Work>;

  // In these two, `own` must be this rank's part of `all`.
  WorkPointer _reduce_scatter_base(at::Tensor& own, at::Tensor& all,
                                   const c10d::ReduceScatterOptions& options) override;
  WorkPointer _allgather_base(at::Tensor& all, at::Tensor& own,
                              const c10d::AllgatherOptions& options) override;

  // The parts must be equal, and `received` must hold this rank's own part already.
  WorkPointer alltoall_base(at::Tensor& received, at::Tensor& sent, std::vector<int64_t>&,
                            std::vector<int64_t>&, const c10d::AllToAllOptions& options) override;

 private:
  class Turns;

  // In each turn a rank sends to one rank and receives from another, by calling `exchange`.
  using Exchange = std::function<void(const at::Tensor& sent, const at::Tensor& received)>;
  using Turn = std::function<void(int receiver, int sender, const Exchange& exchange)>;

  // The turns run on one of the group's threads.
  WorkPointer StartTurns(c10d::OpType type, const at::Tensor& output, Turn turn);
};

}  // namespace lockstep
