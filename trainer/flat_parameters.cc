#include "trainer/flat_parameters.h"

#include <ATen/ceil_div.h>
#include <fnmatch.h>

#include <set>

#include "base/status.h"
#include "base/text.h"
#include "kernels/gradient_sum.h"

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

absl::Status Freeze(torch::nn::Module& module, std::span<const std::string> patterns) {
  const auto parameters = module.named_parameters();
  for (const std::string& pattern : patterns) {
    bool matched = false;
    for (const auto& parameter : parameters) {
      const char* name = parameter.key().c_str();
      if (fnmatch(pattern.c_str(), name, 0) != 0 && fnmatch((pattern + ".*").c_str(), name, 0) != 0)
        continue;
      parameter->set_requires_grad(false);
      matched = true;
    }
    if (matched) continue;
    return BadInput("--freeze: ", Quoted(pattern), " matches no parameter; their names are like ",
                    parameters.front().key(), " and ", parameters[parameters.size() / 2].key());
  }
  if (std::ranges::any_of(parameters.values(), &at::Tensor::requires_grad)) return absl::OkStatus();
  return BadInput("--freeze leaves nothing to train");
}

}  // namespace lockstep
