// Starts and supervises the ranks of a job on this machine.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/status.h>

#include <chrono>

#include "comm/launch/rendezvous.h"

namespace lockstep {

// Forks `count` processes that each run `rank_main`, and waits for them. When one fails, the
// others are killed and its error is returned; if the caller dies, all die. The ranks share what
// the caller has read so far. It is an error if all ranks stay stopped for `timeout`. The caller
// must not wait for another child, and must not have used CUDA.
absl::Status LaunchRanks(int count, absl::FunctionRef<absl::Status(const Rendezvous&)> rank_main,
                         std::chrono::milliseconds timeout = std::chrono::minutes(10));

// Ends this process at once, from any thread. Its launcher gets the error, or else it is printed.
[[noreturn]] void EndRank(const absl::Status& status);

}  // namespace lockstep
