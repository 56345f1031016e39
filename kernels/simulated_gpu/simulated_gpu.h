// A GPU for tests. Linking it fills the CUDA slot that is vacant in a CPU LibTorch, so that a
// program runs unchanged under --device=cuda, on the CPU's kernels. It has two devices.
//
// It fails where CUDA would, or where CUDA would lose the same bits:
//   - an operator whose tensors lie on different devices;
//   - a read or write of device memory by the host;
//   - a kernel that is given host memory, freed memory, or another device's memory;
//   - any use in a process whose parent had used it before the fork;
//   - an operator that has no deterministic form on CUDA, and any use of cuDNN.
//
// It cannot show real kernels' limits and rounding, races between streams, NCCL itself, or time.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace lockstep::simulated_gpu {

inline constexpr int kDevices = 2;

// How often each thing happened, by its name.
struct Counts {
  int64_t Total() const;
  // For a test's message, with the commonest first.
  std::string List() const;

  std::map<std::string, int64_t, std::less<>> by_name;
};

struct Usage {
  // LibTorch's operators, our kernels, copies and collectives. Views and allocations are free.
  Counts operators;
  // The times that the host would have waited for all queued work.
  Counts host_waits;
};

// Returns what this process has done since the last call.
Usage TakeUsage();

// The device memory that this process's tensors hold.
int64_t BytesInUse();

// For the simulator's own parts.
void CountOperator(std::string_view name);
void CountHostWait(std::string_view name);

}  // namespace lockstep::simulated_gpu
