// The schedule of a sharded model's collectives.
//
// Ranks have unequal numbers of micro-batches, drop other layers and generate texts of other
// lengths, so no rank can know which collective the others would start next. They therefore agree
// on each one. In a round, every rank says what it needs, and then all gather one of the units that
// were asked for and send all gradients that any of them holds. A rank whose need was not met asks
// again in the next round. Each round lets at least one rank go on, so there is no deadlock.
#pragma once

#include "comm/communicator.h"
#include "trainer/store/sharded/gradient_exchange.h"
#include "trainer/store/sharded/sharded_tensors.h"

namespace lockstep {

class Rounds {
 public:
  // The needs are listed in the order in which a micro-batch has them. A round serves the earliest
  // need of any rank, which is that of the rank that is furthest behind. The ranks thus fall into
  // step, and one message serves them all.
  enum class Need : int64_t {
    kUnitGoingForward,
    kUnitGoingBack,
    kToSendGradients,
    kEndOfTurn,  // It is met once every rank has ended its turn or wants to settle.
    kToSettle,   // It is met once every rank has it, and leaves nothing gathered or under way.
  };

  // `hosts` joins the ranks through the host's memory, so that a round never waits for a GPU. All
  // three must outlive this.
  Rounds(Communicator& hosts, ShardedTensors& tensors, GradientExchange& gradients);

  // Takes part in rounds until the need is met.
  absl::Status JoinUntil(Need need, int unit = 0);

 private:
  absl::StatusOr<bool> JoinOne(Need need, int unit);

  Communicator& hosts_;
  ShardedTensors& tensors_;
  GradientExchange& gradients_;
  const at::Tensor requests_;  // It has a row for each rank.
};

}  // namespace lockstep
