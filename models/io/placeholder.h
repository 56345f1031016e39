// A placeholder is a frozen weight that has a shape and a device, but no memory yet. LoadWeights
// gives it the stored tensor in its stored type. On the CPU that is a mapping of the file, so all
// processes of a machine share one copy.
#pragma once

#include <absl/base/no_destructor.h>

#include <functional>

#include "third_party/torch.h"

namespace lockstep {

inline void MakePlaceholder(const at::Tensor& weight, at::Device device) {
  weight.set_data(at::zeros({}, device).expand(weight.sizes()));
}

inline bool IsPlaceholder(const at::Tensor& weight) {
  return weight.numel() > 1 && std::ranges::count(weight.strides(), 0) == weight.dim();
}

// If it is set, LoadWeights calls it with each weight that was a placeholder, before it reads the
// next. A sharded run then keeps only its part.
inline std::function<void(const at::Tensor& weight)>& AfterFillingPlaceholder() {
  static absl::NoDestructor<std::function<void(const at::Tensor&)>> function;
  return *function;
}

}  // namespace lockstep
