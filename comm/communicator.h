// Collectives among the ranks of a job. They move memory and know no models.
#pragma once

#include <absl/status/statusor.h>

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "comm/operation.h"
#include "third_party/torch.h"

namespace lockstep {

// A collective under way. Its tensor must not be touched until it has been waited for, which may
// be in any order. Its communicator must outlive it.
class Collective {
 public:
  virtual ~Collective() = default;

  // Blocks until the result is there. A missed deadline is kDeadlineExceeded, and aborts the
  // communicator. On CUDA without a deadline only the current stream waits and the host goes on,
  // except at a barrier.
  virtual absl::Status WaitUntil(Deadline deadline) = 0;

  absl::Status Wait() { return WaitUntil(kNoDeadline); }
};

// Every rank starts the same collectives in the same order, on tensors of one size and type, from
// one thread at a time. After an error all later collectives with data fail, and the tensors of
// those that failed hold anything and may still change. kUnavailable says that another rank is the
// cause.
class Communicator {
 public:
  virtual ~Communicator() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;
  // Returns "shm", "gloo", "nccl" or "solo".
  virtual std::string_view backend() const = 0;

  // Returns the device on which this rank computes, and on which the tensors of its collectives
  // lie.
  virtual at::Device device() const = 0;

  // Returns a vector of zeros on which collectives are fastest, as they are on its views. The
  // vector may outlive the communicator. The call is a collective, and like at::zeros it throws if
  // it fails.
  virtual at::Tensor Allocate(int64_t size, at::ScalarType type) {
    return at::zeros({size}, at::device(device()).dtype(type));
  }

  // Ends this rank's waits with kCancelled. Any thread may call it. The other ranks' waits fail
  // when this process exits, at the latest.
  virtual void Abort() = 0;

  // Starts a collective. It does not wait for the other ranks, as long as fewer than 256
  // collectives are under way. The tensor must be contiguous. A tensor that is combined must be
  // int64, fp64, fp32 or bf16.
  std::unique_ptr<Collective> Start(const Operation& operation, const at::Tensor& tensor);

  std::unique_ptr<Collective> StartAllReduce(const at::Tensor& tensor,
                                             Combine combine = Combine::kSum) {
    return Start({CollectiveKind::kAllReduce, combine}, tensor);
  }
  std::unique_ptr<Collective> StartReduceScatter(const at::Tensor& tensor,
                                                 Combine combine = Combine::kSum) {
    return Start({CollectiveKind::kReduceScatter, combine}, tensor);
  }
  std::unique_ptr<Collective> StartAllGather(const at::Tensor& tensor) {
    return Start({CollectiveKind::kAllGather}, tensor);
  }
  std::unique_ptr<Collective> StartAllToAll(const at::Tensor& tensor) {
    return Start({CollectiveKind::kAllToAll}, tensor);
  }
  std::unique_ptr<Collective> StartBroadcast(const at::Tensor& tensor, int root) {
    return Start({.kind = CollectiveKind::kBroadcast, .root = root}, tensor);
  }
  std::unique_ptr<Collective> StartBarrier() { return Start({CollectiveKind::kBarrier}, {}); }

  // Returns each rank's bytes, in rank order. Their sizes may differ.
  absl::StatusOr<std::vector<std::string>> AllGatherBytes(std::string_view bytes);

  // Some of the ranks, which may also talk through the host's memory while they compute on GPUs.
  struct Subgroup {
    std::vector<int> ranks;  // They ascend, and this rank is among them.
    at::Device device;
    int64_t buffer_bytes = 0;  // As in Workload.
  };
  // Returns the subgroup's communicator, which lives as long as this one and may be this one. Every
  // rank calls it, each with its own subgroup, and all the subgroups have one size.
  absl::StatusOr<Communicator*> Split(const Subgroup& subgroup);

  // RunJob calls this. `number` tells apart the calls of Split.
  using Connector = std::function<absl::StatusOr<std::unique_ptr<Communicator>>(
      const Subgroup& subgroup, size_t number)>;
  void ConnectSubgroupsBy(Connector connector) { connector_ = std::move(connector); }

 protected:
  // `values` is a vector that suits the operation and is not empty, or undefined for a barrier.
  virtual std::unique_ptr<Collective> Begin(const Operation& operation,
                                            const at::Tensor& values) = 0;

 private:
  Connector connector_;
  std::vector<std::unique_ptr<Communicator>> subgroups_;
};

// Returns a collective that has ended already.
std::unique_ptr<Collective> EndedCollective(absl::Status outcome);

// Returns the error with which Abort ends a wait.
absl::Status AbortedHere();

// Returns the communicator of a rank that is alone. It opens no socket.
std::unique_ptr<Communicator> MakeSoloCommunicator(at::Device device = at::kCPU);

}  // namespace lockstep
