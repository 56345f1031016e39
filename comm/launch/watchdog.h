// Ends a job that has lost a rank or stands still, and says which rank is the cause.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <atomic>
#include <chrono>
#include <memory>
#include <string>
#include <thread>

#include "comm/launch/rendezvous.h"

namespace lockstep {

// A thread on each rank reports that rank's Progress to rank 0, over a socket of its own, so it
// works whatever the collectives are doing. When a rank is gone, or none has made progress for the
// timeout, every rank that can still run calls EndRank.
class Watchdog {
 public:
  // Gives every rank the text that rank 0 passed.
  using Share = absl::FunctionRef<absl::StatusOr<std::string>(const std::string&)>;

  // All ranks call it. One that is alone opens no socket and shares nothing.
  static absl::StatusOr<std::unique_ptr<Watchdog>> Start(const Rendezvous& rendezvous,
                                                         std::chrono::milliseconds timeout,
                                                         Share share);
  ~Watchdog();

  // From now on, a rank that leaves is no failure.
  void ExpectEnd() { ending_ = true; }

 private:
  Watchdog();

  class Patrol;
  class Leader;
  class Follower;

  std::atomic<bool> ending_ = false;
  std::unique_ptr<Patrol> patrol_;
  std::thread thread_;
};

}  // namespace lockstep
