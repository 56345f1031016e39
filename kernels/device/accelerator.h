// All that Lockstep asks of a GPU beside LibTorch's operators. --config=cuda links the real one
// (cuda.cc), tests link kernels/simulated_gpu, and the CPU build has none.
#pragma once

#include <absl/status/statusor.h>

#include <chrono>
#include <string>

#include "third_party/torch.h"

namespace c10d {
class Backend;
class Store;
}  // namespace c10d

namespace lockstep {

// One launch of a piece of device code (work.h).
struct KernelCall {
  const char* name;
  const void* work;
  size_t work_bytes;
  int64_t groups;
  // Runs the same code on this thread, for a `work` whose pointers are the host's.
  void (*run_on_host)(const void* work, int64_t groups);
};

// Any thread may call its methods. Each of them starts CUDA in the process, which then cannot fork
// working ranks.
class Accelerator {
 public:
  virtual ~Accelerator() = default;

  // Returns the GPU's model and the versions of its software, which decide its bits.
  virtual std::string Describe(at::Device device) const = 0;

  virtual int64_t MemoryBytes(at::Device device) const = 0;

  // Queues the call on the device's current stream, and does not wait for it.
  virtual void Launch(const KernelCall& call, at::Device device) const = 0;

  virtual absl::StatusOr<c10::intrusive_ptr<c10d::Backend>> MakeNccl(
      const c10::intrusive_ptr<c10d::Store>& store, int rank, int ranks,
      std::chrono::milliseconds timeout) const = 0;
};

// Call at most once, before main. Returns true.
bool RegisterAccelerator(std::unique_ptr<const Accelerator> accelerator);

// Call only in a program that has one, as every program that finds a GPU does.
const Accelerator& TheAccelerator();

// Makes LibTorch's operators on a GPU give the same bits in every process. Call before the first.
void MakeGpusDeterministic();

// Returns all that picks the device's kernels: "CPU", or the GPU's description with those
// environment variables that are set and that steer its matrix products.
std::string DescribeDevice(at::Device device);

}  // namespace lockstep
