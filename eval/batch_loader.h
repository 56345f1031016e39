// Loads a rank's micro-batches on several threads, for training and for evaluation.
#pragma once

#include <absl/status/statusor.h>

#include "comm/communicator.h"
#include "data/batching/worker_pool.h"
#include "models/task.h"

namespace lockstep {

// Returns `wanted`, unless that is 0. Then it returns the number of this rank's cores that it does
// not compute on, but at least one (two for a GPU) and at most eight. It is a collective.
absl::StatusOr<int> ChooseLoaderThreads(int wanted, Communicator& communicator);

// A batch depends on its examples and its key alone, so the number of threads changes no bit.
class BatchLoader {
 public:
  using Pending = std::future<absl::StatusOr<std::unique_ptr<Batch>>>;

  // For a GPU, it also pins the batches.
  BatchLoader(int threads, at::Device device)
      : threads_(threads), device_(device), pool_(threads) {}

  // The dataset must live until the result has been taken or the loader is gone.
  Pending Start(const Dataset& dataset, std::vector<int64_t> examples, RandomKey epoch_key);

  // Returns how many micro-batches must be under way to keep all threads busy.
  int64_t depth() const { return 2 * threads_; }

 private:
  const int threads_;
  const at::Device device_;
  WorkerPool pool_;
};

}  // namespace lockstep
