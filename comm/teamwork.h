#pragma once

#include <absl/status/status.h>

namespace lockstep {

// Ranks that share a model's weights need each other while they compute, also when they have
// unequal work. A rank says here that it has paused, and serves the others meanwhile. These
// defaults suit ranks that need nothing of each other.
class Teamwork {
 public:
  virtual ~Teamwork() = default;

  // Waits until every rank has ended a piece of work or has called Settle. It keeps the ranks at
  // the same layer, where one message serves them all, and changes no result.
  virtual absl::Status EndTurn() { return absl::OkStatus(); }

  // Waits until every rank has called it. After any use of the model, call it before the next
  // collective.
  virtual absl::Status Settle() { return absl::OkStatus(); }
};

}  // namespace lockstep
