// The ranks of a job find each other, through c10d's TCP store.
#pragma once

#include "third_party/torch.h"

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>
#include <torch/csrc/distributed/c10d/Store.hpp>

#include <chrono>
#include <string>

#include "comm/launch/rendezvous.h"

namespace lockstep {

struct Meeting {
  // It has no key of an earlier start, though torchrun keeps its store across restarts.
  c10::intrusive_ptr<c10d::Store> store;
  // The other ranks can reach this rank at this address. It is a loopback address only if all ranks
  // are on one machine.
  std::string own_address;
};

// Returns when all ranks have come. After `timeout`, the error says how many did.
absl::StatusOr<Meeting> Meet(const Rendezvous& rendezvous, std::chrono::milliseconds timeout);

// Runs calls to c10d, which reports a lost rank by throwing.
absl::Status WithPeers(absl::FunctionRef<void()> body);

}  // namespace lockstep
