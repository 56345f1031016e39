// The trainable parameters of a module, laid out in one buffer.
#pragma once

#include <string>
#include <vector>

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
  };

  // Moves the parameters' values into `weights`; the parameters become views of it. A tied one
  // appears once, and a frozen one not at all. Needs at least one that is trainable.
  explicit FlatParameters(torch::nn::Module& module);

  std::vector<Entry> entries;
  at::Tensor weights;
};

}  // namespace lockstep
