// From "run this on every rank" to connected ranks, however they are started.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/status.h>

#include <chrono>
#include <cstdint>
#include <map>
#include <string>

#include "base/progress.h"  // IWYU pragma: export
#include "base/setting.h"
#include "comm/communicator.h"
#include "comm/launch/rendezvous.h"

namespace lockstep {

struct JobOptions {
  // So many ranks start here. 0 means one for each GPU, or else one for every `threads` cores, as
  // far as the work and the memory allow. It must be 0 or 1 when the environment names this
  // process's rank.
  int nproc = 0;
  // Each rank has so many threads. Unlike the number of ranks, this may change the bits.
  int threads = 1;
  std::string device = "auto";   // auto, cpu or cuda
  std::string backend = "auto";  // auto, shm, gloo or nccl
  // The job ends when no rank has made progress (base/progress.h) for so long.
  std::chrono::milliseconds timeout = std::chrono::minutes(10);

  SettingGroup Settings();
};

struct Workload {
  // Ranks beyond this number would idle.
  int64_t useful_ranks = kMaxRanks;
  // This estimate limits the default number of ranks.
  int64_t memory_bytes_per_rank = 0;
  // The most that a rank will get from Communicator::Allocate.
  int64_t buffer_bytes_per_rank = 0;
  // These values must be equal on all ranks. A difference ends the job at its start, and the error
  // gives the value's name.
  std::map<std::string, std::string> identity;
  // The ranks of a machine hold so much once for all, beside their own memory.
  int64_t shared_memory_bytes = 0;
  // The default number of ranks is rounded down to a multiple of this, unless it is smaller.
  int64_t rank_multiple = 1;
  // A GPU beyond the useful ranks still lends its memory.
  bool uses_every_gpu = false;
  // The work's bits do not depend on the threads, or on which processor with AVX2 and FMA runs it.
  bool has_portable_bits = false;
};

// Checks the options and the environment without starting anything.
absl::Status CheckJobOptions(const JobOptions& options);

// Counts the GPUs that this build can use here. It leaves CUDA untouched in this process.
int CountGpus();

// Says whether this process will be rank 0 of its job, or will start that rank.
absl::StatusOr<bool> HoldsRankZero();

// Describes all that picks a rank's kernels, and so decides its bits.
std::string KernelFingerprint(at::Device device, bool has_portable_bits = false);

// Returns how many cores this rank has to itself, which may be none. It is a collective.
absl::StatusOr<int> CoresOfRank(Communicator& communicator);

// Returns the least memory that a rank has for its tensors: its share of its GPU, or of its
// machine's free memory. It is a collective.
absl::StatusOr<int64_t> MemoryForEachRank(Communicator& communicator);

// Runs `body` on each rank: in this process if it is alone or if the environment names its rank,
// and otherwise in children, as LaunchRanks does. After an error the process should exit.
// It sets a rank's threads, makes malloc keep freed memory, and turns on CUDA's deterministic mode.
absl::Status RunJob(const JobOptions& options, const Workload& workload,
                    absl::FunctionRef<absl::Status(Communicator&)> body);

}  // namespace lockstep
