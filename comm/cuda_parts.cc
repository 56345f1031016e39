#include "comm/cuda_parts.h"

#include <ATen/cuda/CUDAContextLight.h>
#include <absl/strings/str_cat.h>
#include <torch/csrc/cuda/nccl.h>
#include <torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>

#include <cstdlib>

#include "base/status.h"
#include "comm/sockets.h"

namespace lockstep {

absl::StatusOr<c10::intrusive_ptr<c10d::Backend>> MakeNccl(
    const c10::intrusive_ptr<c10d::Store>& store, const Rendezvous& rendezvous,
    std::chrono::milliseconds timeout) {
  // The layout of c10d's classes follows nccl.h. LibTorch packs its version as 16-bit fields.
  const uint64_t version = torch::cuda::nccl::version();
  const std::string theirs = absl::StrCat(version >> 32, ".", (version >> 16) & 0xffff);
  if (const std::string ours = absl::StrCat(NCCL_MAJOR, ".", NCCL_MINOR); ours != theirs) {
    return BadInput("LibTorch was built with NCCL ", theirs, " and Lockstep with the nccl.h of ",
                    ours, "; build again with that of ", theirs, " in LOCKSTEP_CUDA_INCLUDE");
  }
  if (IsLoopback(rendezvous.host)) setenv("NCCL_SOCKET_IFNAME", "lo", /*replace=*/0);
  // Or an error leaves a key in torchrun's store that ends every restart too.
  setenv("TORCH_NCCL_DUMP_ON_TIMEOUT", "0", /*replace=*/0);
  // Its own stream, on which buckets go ahead of the backward pass's kernels.
  const auto options = c10d::ProcessGroupNCCL::Options::create(/*is_high_priority_stream=*/true);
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
