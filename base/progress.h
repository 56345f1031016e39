// Signs of life of this process, which the watchdog of its job reads.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>

namespace lockstep {

struct Progress {
  std::atomic<int64_t> beats = 0;
  std::atomic<int64_t> step = 0;  // The training step. It is 0 before the first.
  std::atomic<int> waits = 0;     // How many waits for other ranks are under way.

  // Returns text such as " at step 7", or nothing before the first step.
  std::string AtStep() const { return step > 0 ? " at step " + std::to_string(step) : ""; }
};

inline Progress unshared_progress;
// A launcher points its ranks at memory that it can read after their death.
inline Progress* process_progress = &unshared_progress;

// Work that may outlast --timeout calls this as it goes.
inline void NoteProgress() { process_progress->beats.fetch_add(1, std::memory_order_relaxed); }

// While it lives, a stall is not blamed on this rank.
struct WaitingForRanks {
  WaitingForRanks() { ++process_progress->waits; }
  WaitingForRanks(const WaitingForRanks&) = delete;
  WaitingForRanks& operator=(const WaitingForRanks&) = delete;
  ~WaitingForRanks() { --process_progress->waits; }
};

}  // namespace lockstep
