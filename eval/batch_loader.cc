#include "eval/batch_loader.h"

#include "base/progress.h"
#include "base/status.h"
#include "comm/job.h"

namespace lockstep {

absl::StatusOr<int> ChooseLoaderThreads(int wanted, Communicator& communicator) {
  ASSIGN_OR_RETURN(const int cores, CoresOfRank(communicator));
  if (wanted > 0) return wanted;
  const int spare = cores - at::get_num_threads();
  return std::clamp(spare, communicator.device().is_cuda() ? 2 : 1, 8);
}

BatchLoader::Pending BatchLoader::Start(const Dataset& dataset, std::vector<int64_t> examples,
                                        RandomKey epoch_key) {
  return pool_.Start([&dataset, examples = std::move(examples), epoch_key, device = device_] {
    // A new thread would otherwise give each of LibTorch's operators all cores.
    at::internal::lazy_init_num_threads();
    absl::StatusOr<std::unique_ptr<Batch>> batch = dataset.Load(examples, epoch_key);
    NoteProgress();
    if (batch.ok() && device.is_cuda()) {
      // Without this guard, the thread would open a context on the first GPU.
      const c10::DeviceGuard current(device);
      (*batch)->Pin();
    }
    return batch;
  });
}

}  // namespace lockstep
