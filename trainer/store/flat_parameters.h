// The trainable parameters of a module, or one rank's parts of them, laid out in one buffer.
#pragma once

#include <string>
#include <vector>

#include "comm/communicator.h"
#include "third_party/torch.h"

namespace lockstep {

// Returns the size of each rank's part of a tensor. A part has whole blocks (kernels::kBlockSize),
// so the last parts end in zeros or have nothing else.
int64_t PartSize(const at::Tensor& tensor, int ranks);

// Each parameter takes whole blocks, padded with zeros. They lie in reverse order of registration,
// which is roughly the order in which the backward pass reaches them. A tied parameter appears
// once, and a frozen one not at all. At least one must be trainable.
struct FlatParameters {
  struct Entry {
    std::string name;
    at::Tensor parameter;
    int64_t begin;
    int64_t end;    // It includes the padding.
    int64_t first;  // The parameter's element of this index lies at `begin`.

    // Returns this entry's place in a buffer that is laid out like the weights.
    at::Tensor SpanIn(const at::Tensor& flat) const { return flat.slice(0, begin, end); }
    // It does the same in the parameter's shape, which needs an entry that is whole.
    at::Tensor In(const at::Tensor& flat) const {
      return flat.narrow(0, begin, parameter.numel()).view(parameter.sizes());
    }
  };

  // Moves the parameters' values into `weights`, and makes the parameters views of it. If ranks
  // share the update, `weights` comes from the Allocate of `sharers`, and has equally many blocks
  // for each rank.
  static FlatParameters Whole(torch::nn::Module& module, Communicator* sharers = nullptr);

  // Has zeros for this rank's part of each parameter, and leaves the parameters as they are.
  static FlatParameters Parts(torch::nn::Module& module, const Communicator& sharers);

  std::vector<Entry> entries;
  at::Tensor weights;
};

}  // namespace lockstep
