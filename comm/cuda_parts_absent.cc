#include <torch/csrc/distributed/c10d/Backend.hpp>

#include "comm/cuda_parts.h"

namespace lockstep {

absl::StatusOr<c10::intrusive_ptr<c10d::Backend>> MakeNccl(const c10::intrusive_ptr<c10d::Store>&,
                                                           const Rendezvous&,
                                                           std::chrono::milliseconds) {
  return absl::FailedPreconditionError("this build has no NCCL; build with --config=cuda");
}

std::string DescribeDevice(at::Device) { return "CPU"; }

}  // namespace lockstep
