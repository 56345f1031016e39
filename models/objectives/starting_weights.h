// What a run's trained parameters were at its start. The frozen ones are the same as ever, so with
// LoRA this holds the adapters alone.
#pragma once

#include <absl/cleanup/cleanup.h>
#include <absl/functional/function_ref.h>

#include <vector>

#include "third_party/torch.h"

namespace lockstep {

class StartingWeights {
 public:
  // `start` has the parameter's shape and device, and may be lazy.
  void Add(const at::Tensor& parameter, const at::Tensor& start) {
    pairs_.emplace_back(parameter, start);
  }

  // Returns what `pass` gives, without gradients, while the parameters have their starting values.
  // No value is copied or written, so a graph that was recorded before stays valid.
  at::Tensor Run(absl::FunctionRef<at::Tensor()> pass) {
    const at::NoGradGuard no_grad;
    Swap();
    const absl::Cleanup swap_back = [this] { Swap(); };
    return pass();
  }

 private:
  void Swap() {
    for (auto& [parameter, other] : pairs_)
      parameter.set_data(std::exchange(other, parameter.variable_data()));
  }

  std::vector<std::pair<at::Tensor, at::Tensor>> pairs_;
};

}  // namespace lockstep
