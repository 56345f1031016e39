#pragma once

#include <string>
#include <vector>

#include "third_party/torch.h"

namespace lockstep {

// Parameters that are gathered together.
struct ParameterUnit {
  // A block is a module whose name ends in a number, such as encoder.layers.3. A parameter outside
  // all blocks, such as an embedding, is a unit of its own.
  bool is_block;
  std::vector<at::Tensor> parameters;
};

// The units are in the order of registration, and a tied parameter appears once.
std::vector<ParameterUnit> UnitsOf(const torch::nn::Module& module);

}  // namespace lockstep
