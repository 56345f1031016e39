#include "eval/replicas.h"

#include "base/status.h"
#include "comm/check_same.h"
#include "comm/map_in_order.h"
#include "kernels/runtime/lazy_tensor.h"

namespace lockstep {

absl::Status InitializeTask(Task& task, RandomKey key, Communicator& communicator,
                            Teamwork* teamwork) {
  task.module().to(communicator.device());
  RETURN_IF_ERROR(task.Initialize(key, [&](int64_t pieces, auto compute) {
    return MapInOrder(communicator, std::vector<int64_t>(pieces, 1), compute, teamwork);
  }));
  if (teamwork != nullptr) RETURN_IF_ERROR(teamwork->Settle());
  // Each machine may have read its own copy of a model folder.
  return CheckSameWeights(task.module(), communicator);
}

absl::Status CheckSameWeights(const torch::nn::Module& module, Communicator& communicator) {
  if (communicator.size() == 1) return absl::OkStatus();
  absl::crc32c_t checksum{0};
  for (const at::Tensor& parameter : module.parameters()) {
    if (!kernels::IsLazy(parameter)) checksum = ExtendChecksum(checksum, parameter);
  }
  return CheckSame(communicator, "weights", absl::StrCat(checksum));
}

absl::crc32c_t ExtendChecksum(absl::crc32c_t checksum, const at::Tensor& tensor) {
  const at::Tensor dense = tensor.detach().cpu().contiguous();
  return absl::ExtendCrc32c(checksum,
                            {static_cast<const char*>(dense.const_data_ptr()), dense.nbytes()});
}

}  // namespace lockstep
