#include "trainer/store/flat_parameters.h"

#include <ATen/ceil_div.h>

#include <set>

#include "kernels/update/gradient_sum.h"

namespace lockstep {

FlatParameters::FlatParameters(torch::nn::Module& module, Communicator* sharers) {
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
    size += at::round_up(entry.parameter.numel(), kBlockSize);
    entry.end = size;
  }
  const at::NoGradGuard no_grad;
  weights = sharers != nullptr
                ? sharers->Allocate(at::round_up(size, sharers->size() * kBlockSize), at::kFloat)
                : at::zeros({size}, entries[0].parameter.options().requires_grad(false));
  for (const Entry& entry : entries)
    entry.parameter.set_data(entry.In(weights).copy_(entry.parameter));
}

void FlatParameters::AddViews(std::string_view prefix, const at::Tensor& flat,
                              NamedTensors& tensors) const {
  for (const Entry& entry : entries)
    tensors[absl::StrCat(prefix, ".", entry.name)] = entry.In(flat);
}

}  // namespace lockstep
