#include "trainer/flat_parameters.h"

#include <set>

#include "kernels/gradient_sum.h"

namespace lockstep {

FlatParameters::FlatParameters(torch::nn::Module& module) {
  using kernels::kBlockSize;
  for (std::set<const void*> seen; const auto& item : module.named_parameters()) {
    if (item->requires_grad() && seen.insert(item->unsafeGetTensorImpl()).second) {
      CHECK(item->scalar_type() == at::kFloat) << item.key();
      entries.push_back({.name = item.key(), .parameter = item.value()});
    }
  }
  CHECK(!entries.empty());
  std::ranges::reverse(entries);
  int64_t size = 0;
  for (Entry& entry : entries) {
    entry.begin = size;
    size += (entry.parameter.numel() + kBlockSize - 1) / kBlockSize * kBlockSize;
    entry.end = size;
  }
  const at::NoGradGuard no_grad;
  weights = at::zeros({size}, entries[0].parameter.options().requires_grad(false));
  for (const Entry& entry : entries) {
    const at::Tensor& parameter = entry.parameter;
    parameter.set_data(
        weights.narrow(0, entry.begin, parameter.numel()).view_as(parameter).copy_(parameter));
  }
}

}  // namespace lockstep
