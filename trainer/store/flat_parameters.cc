#include "trainer/store/flat_parameters.h"

#include <ATen/ceil_div.h>

#include <set>

#include "kernels/update/gradient_sum.h"

namespace lockstep {
namespace {

using Entry = FlatParameters::Entry;
using kernels::kBlockSize;

std::vector<Entry> LayOut(torch::nn::Module& module, int rank, int ranks) {
  std::vector<Entry> entries;
  for (std::set<const void*> seen; const auto& item : module.named_parameters()) {
    if (item->requires_grad() && seen.insert(item->unsafeGetTensorImpl()).second) {
      CHECK(item->scalar_type() == at::kFloat) << item.key();
      entries.push_back({.name = item.key(), .parameter = item.value()});
    }
  }
  CHECK(!entries.empty());
  std::ranges::reverse(entries);
  for (int64_t size = 0; Entry& entry : entries) {
    const int64_t part = PartSize(entry.parameter, ranks);
    entry.begin = size;
    entry.end = size += part;
    entry.first = rank * part;
  }
  return entries;
}

}  // namespace

int64_t PartSize(const at::Tensor& tensor, int ranks) {
  return at::ceil_div(tensor.numel(), ranks * kBlockSize) * kBlockSize;
}

FlatParameters FlatParameters::Whole(torch::nn::Module& module, Communicator* sharers) {
  const at::NoGradGuard no_grad;
  FlatParameters flat{.entries = LayOut(module, 0, 1)};
  const int64_t size = flat.entries.back().end;
  flat.weights =
      sharers != nullptr
          ? sharers->Allocate(at::round_up(size, sharers->size() * kBlockSize), at::kFloat)
          : at::zeros({size}, flat.entries[0].parameter.device());
  for (const Entry& entry : flat.entries)
    entry.parameter.set_data(entry.In(flat.weights).copy_(entry.parameter));
  return flat;
}

FlatParameters FlatParameters::Parts(torch::nn::Module& module, const Communicator& sharers) {
  FlatParameters flat{.entries = LayOut(module, sharers.rank(), sharers.size())};
  flat.weights = at::zeros({flat.entries.back().end}, sharers.device());
  return flat;
}

}  // namespace lockstep
