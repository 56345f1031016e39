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
    int64_t end;  // With the padding.

    // This parameter's part of a buffer that is laid out like the weights, in its shape.
    at::Tensor In(const at::Tensor& flat) const {
      return flat.narrow(0, begin, parameter.numel()).view(parameter.sizes());
    }
  };

  // Moves the parameters' values into `weights`; the parameters become views of it. A tied one
  // appears once, and a frozen one not at all. Needs at least one that is trainable.
  // If there are `sharers` of the update, it is from their Allocate, and has as many blocks for
  // each.
  explicit FlatParameters(torch::nn::Module& module, Communicator* sharers = nullptr);

  // Adds each parameter's part of `flat` to `tensors`, as PREFIX.NAME.
  void AddViews(std::string_view prefix, const at::Tensor& flat, NamedTensors& tensors) const;

  std::vector<Entry> entries;
  at::Tensor weights;
};

}  // namespace lockstep
