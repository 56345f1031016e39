#include "models/search/step_decoder.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "kernels/runtime/transfer.h"

namespace lockstep {

kernels::KeysAndValues Past::With(const kernels::KeysAndValues& next) {
  constexpr int64_t kGrowth = 16;
  if (places_ % kGrowth == 0) {
    const at::Tensor room = next.keys.new_empty({next.keys.size(0), 2, kGrowth, next.keys.size(1)});
    both_ = places_ == 0 ? room : at::cat({both_, room}, 2);
  }
  both_.select(2, places_++).copy_(at::stack({next.keys, next.values}, 1));
  const at::Tensor filled = both_.slice(2, 0, places_);
  return {filled.select(1, 0), filled.select(1, 1)};
}

DecoderCache::DecoderCache(EncodedSources sources)
    : sources_(std::move(sources)),
      past_(sources_.layers.size()),
      source_of_row_(sources_.rows.sequences()) {
  std::iota(source_of_row_.begin(), source_of_row_.end(), 0);
  if (kernels::UsesVectorProducts(kernels::Path::kFastest, sources_.layers[0].keys)) return;
  // The other forms of attention would pad them in every step.
  for (auto& [keys, values] : sources_.layers) {
    keys = sources_.rows.Pad(keys.detach());
    values = sources_.rows.Pad(values.detach());
  }
}

void DecoderCache::Advance(std::span<const int64_t> parents) {
  if (places_++ > 0) {
    if (std::ranges::equal(parents, std::views::iota(int64_t{0}, std::ssize(source_of_row_))))
      return;
    const at::Tensor kept = kernels::Indices(parents, device());
    for (Past& past : past_) past.KeepRows(kept);
  }
  std::vector<int64_t> sources(parents.size());
  std::ranges::transform(parents, sources.begin(),
                         [&](int64_t row) { return source_of_row_[row]; });
  CHECK(std::ranges::is_sorted(sources));
  source_of_row_ = std::move(sources);
  std::vector<int64_t> counts(sources_.rows.sequences());
  for (const int64_t source : source_of_row_) ++counts[source];
  by_source_.emplace(counts, device());
}

kernels::Packing DecoderCache::EachRowWith(int64_t places) const {
  return {std::vector(source_of_row_.size(), places), device()};
}

}  // namespace lockstep
