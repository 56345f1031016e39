// The trainable parameters of a module, laid out in one buffer.
#pragma once

#include <string>
#include <vector>

#include "comm/communicator.h"
#include "models/io/safetensors.h"
#include "third_party/torch.h"

namespace lockstep {

// Each parameter takes whole blocks (kernels::kBlockSize), padded with zeros. They lie in reverse
// order of registration, which is roughly the order in which the backward pass reaches them.
struct FlatParameters {
  struct Entry {
    std::string name;
    at::Tensor parameter;
    int64_t begin;
    int64_t end;  // It includes the padding.

    // Returns this parameter's part of a buffer that is laid out like the weights, in the
    // parameter's shape.
    at::Tensor In(const at::Tensor& flat) const {
      return flat.narrow(0, begin, parameter.numel()).view(parameter.sizes());
    }
  };

  // Moves the parameters' values into `weights`, and makes the parameters views of it. A tied
  // parameter appears once, and a frozen one not at all. At least one must be trainable. If ranks
  // share the update, `weights` comes from the Allocate of `sharers`, and has equally many blocks
  // for each rank.
  explicit FlatParameters(torch::nn::Module& module, Communicator* sharers = nullptr);

  // Adds each parameter's part of `flat` to `tensors`, as PREFIX.NAME.
  void AddViews(std::string_view prefix, const at::Tensor& flat, NamedTensors& tensors) const;

  std::vector<Entry> entries;
  at::Tensor weights;
};

}  // namespace lockstep
