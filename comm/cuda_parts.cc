#include "comm/cuda_parts.h"

#include <ATen/cuda/CUDAContextLight.h>
#include <absl/strings/str_cat.h>
#include <torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>

#include <cstdlib>

namespace lockstep {

absl::StatusOr<c10::intrusive_ptr<c10d::Backend>> MakeNccl(
    const c10::intrusive_ptr<c10d::Store>& store, const Rendezvous& rendezvous,
    std::chrono::milliseconds timeout) {
  if (rendezvous.IsLoopback()) setenv("NCCL_SOCKET_IFNAME", "lo", /*replace=*/0);
  const auto options = c10d::ProcessGroupNCCL::Options::create();
  options->timeout = timeout;
  return c10::make_intrusive<c10d::ProcessGroupNCCL>(store, rendezvous.rank, rendezvous.size,
                                                     options);
}

std::string DescribeDevice(at::Device device) {
  if (!device.is_cuda()) return "CPU";
  const at::CUDAHooksInterface& cuda = at::detail::getCUDAHooks();
  return absl::StrCat(at::cuda::getDeviceProperties(device.index())->name, ", CUDA ",
                      cuda.versionCUDART(), ", cuDNN ", cuda.hasCuDNN() ? cuda.versionCuDNN() : 0);
}

}  // namespace lockstep
