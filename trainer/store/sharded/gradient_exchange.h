// Each rank sends the parts of a micro-batch's gradient to the ranks that own them, and those add
// them to their sums. An integer sum comes out as if one rank had added them all, for half the
// bytes that sending integers would take.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "comm/communicator.h"
#include "trainer/store/flat_parameters.h"
#include "trainer/store/gradient_sum.h"
#include "trainer/store/sharded/messages.h"

namespace lockstep {

class GradientExchange {
 public:
  // An offer says which gradients a rank holds: their micro-batch, and a bit for each entry.
  using Offer = std::vector<int64_t>;

  // `parts` and `sharers` must outlive it. `sums` is laid out like the parts.
  GradientExchange(const FlatParameters& parts, at::Tensor sums, Communicator& sharers,
                   int64_t message_size, at::ScalarType wire_type);

  void BeginStep(const Summation& summation);
  const Summation& summation() const { return summation_; }

  // All gradients that are held at one time are of one micro-batch.
  void Hold(size_t entry, const at::Tensor& gradient, int64_t micro_batch);
  bool HoldsAFullMessage() const { return held_size_ >= buffer_.numel(); }
  const Offer& offer() const { return offer_; }

  // The next two are collectives.

  // Sends all that the ranks have offered. The last message is still under way when it returns.
  absl::Status Send(std::vector<Offer> offers);
  // Waits for that message, and adds it to the sums.
  absl::Status Finish();

 private:
  void Pack(const Piece& piece, const at::Tensor& rows) const;

  const FlatParameters& parts_;
  const at::Tensor sums_;
  Communicator& sharers_;
  const at::Tensor buffer_;
  Summation summation_;
  std::vector<at::Tensor> held_;  // It has a flat gradient, or nothing, for each entry.
  int64_t held_size_ = 0;
  Offer offer_;

  // These three describe the message that is under way.
  std::unique_ptr<Collective> sending_;
  Message message_;
  std::vector<Offer> offers_;
};

}  // namespace lockstep
