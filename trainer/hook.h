// Users' code in the training loop.
#pragma once

#include <absl/base/no_destructor.h>

#include <memory>
#include <span>
#include <vector>

#include "comm/communicator.h"
#include "trainer/step/step_result.h"

namespace lockstep {

struct MicroBatchResult {
  const Position& position;
  int64_t index;  // It is the micro-batch's place in its step.
  const Batch& batch;
  std::span<const std::string> ids;
  std::span<const LossSum> sums;
};

// Each rank has its own copy of a hook, and no checkpoint holds its state. An error ends the run.
// The bits stay the same on any number of ranks if the hook changes the weights only in AfterStep,
// and alike on all ranks.
class Hook {
 public:
  virtual ~Hook() = default;

  // It runs after the backward pass, on the one rank that had the micro-batch, so it must use no
  // collective.
  virtual absl::Status AfterMicroBatch(const MicroBatchResult&, Task&) { return absl::OkStatus(); }

  // It runs on every rank, before evaluation and saving. Whether it uses a collective must follow
  // from the result and from earlier collectives, never from a clock or the rank.
  virtual absl::Status AfterStep(const StepResult&, Task&, Communicator&) {
    return absl::OkStatus();
  }
};

inline std::vector<Hook*>& RegisteredHooks() {
  static absl::NoDestructor<std::vector<Hook*>> hooks;
  return *hooks;
}

// Adds the hook to every run of this program's `train`. Call it before main. Returns true.
inline bool RegisterHook(std::unique_ptr<Hook> hook) {
  RegisteredHooks().push_back(hook.release());
  return true;
}

}  // namespace lockstep
