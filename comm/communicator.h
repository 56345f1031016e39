// Collectives among the ranks of a job. They move memory and know no models.
#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "third_party/torch.h"

namespace lockstep {

// A collective under way. Its tensor must not be touched until Wait returns.
class Collective {
 public:
  virtual ~Collective() = default;

  // On the CPU, blocks until the result is there. On CUDA, makes the current stream wait for it,
  // and the host goes on.
  virtual absl::Status Wait() = 0;
};

// Every rank starts the same collectives in the same order, from one thread at a time. After an
// error (kUnavailable: a peer died) the communicator is of no further use.
class Communicator {
 public:
  virtual ~Communicator() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;

  // Where this rank computes, and where the tensors of its collectives lie.
  virtual at::Device device() const = 0;

  // Replaces a contiguous tensor with its sum over the ranks. All ranks get the same bits.
  virtual std::unique_ptr<Collective> StartSum(const at::Tensor& tensor) = 0;

  // Returns each rank's bytes, in rank order. Their sizes may differ.
  virtual absl::StatusOr<std::vector<std::string>> AllGather(std::string_view bytes) = 0;
};

// The communicator of a rank that is alone. It opens no socket.
std::unique_ptr<Communicator> MakeSoloCommunicator(at::Device device = at::kCPU);

}  // namespace lockstep
