// c10d's NCCL backend. The build picks nccl.cc or nccl_absent.cc.
#pragma once

#include "third_party/torch.h"

#include <absl/status/statusor.h>

#include <chrono>

#include "comm/rendezvous.h"

namespace c10d {
class Backend;
class Store;
}  // namespace c10d

namespace lockstep {

absl::StatusOr<c10::intrusive_ptr<c10d::Backend>> MakeNccl(
    const c10::intrusive_ptr<c10d::Store>& store, const Rendezvous& rendezvous,
    std::chrono::milliseconds timeout);

}  // namespace lockstep
