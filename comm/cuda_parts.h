// What needs CUDA's headers. The build picks cuda_parts.cc or cuda_parts_absent.cc.
#pragma once

#include "third_party/torch.h"

#include <absl/status/statusor.h>

#include <chrono>
#include <string>

#include "comm/rendezvous.h"

namespace c10d {
class Backend;
class Store;
}  // namespace c10d

namespace lockstep {

absl::StatusOr<c10::intrusive_ptr<c10d::Backend>> MakeNccl(
    const c10::intrusive_ptr<c10d::Store>& store, const Rendezvous& rendezvous,
    std::chrono::milliseconds timeout);

// What decides a device's kernels: for a GPU, its model and the versions of CUDA and cuDNN.
std::string DescribeDevice(at::Device device);

}  // namespace lockstep
