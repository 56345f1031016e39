#include "eval/replicas.h"

#include <absl/crc/crc32c.h>

#include "base/status.h"
#include "comm/check_same.h"
#include "comm/map_in_order.h"

namespace lockstep {
namespace {

std::string WeightsChecksum(const torch::nn::Module& module) {
  absl::crc32c_t checksum{0};
  for (const at::Tensor& parameter : module.parameters()) {
    const at::Tensor dense = parameter.detach().cpu().contiguous();
    checksum = absl::ExtendCrc32c(
        checksum, {static_cast<const char*>(dense.const_data_ptr()), dense.nbytes()});
  }
  return absl::StrCat(checksum);
}

}  // namespace

absl::Status InitializeTask(Task& task, RandomKey key, Communicator& communicator) {
  task.module().to(communicator.device());
  RETURN_IF_ERROR(task.Initialize(key, [&](int64_t pieces, auto compute) {
    return MapInOrder(communicator, std::vector<int64_t>(pieces, 1), compute);
  }));
  // Each machine may have read its own copy of a model folder.
  return CheckSameWeights(task, communicator);
}

absl::Status CheckSameWeights(Task& task, Communicator& communicator) {
  if (communicator.size() == 1) return absl::OkStatus();
  return CheckSame(communicator, "weights", WeightsChecksum(task.module()));
}

}  // namespace lockstep
