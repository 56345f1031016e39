#include "models/nn/places.h"

#include "kernels/runtime/transfer.h"

namespace lockstep {
namespace {

// Returns each query's position, less `first`.
at::Tensor PositionsFrom(int64_t first, const Places& places) {
  std::vector<int64_t> positions;
  for (int64_t i = 0; i < places.queries.sequences(); ++i) {
    const int64_t keys = places.keys.length(i);
    for (int64_t place = keys - places.queries.length(i); place < keys; ++place)
      positions.push_back(place - first);
  }
  return kernels::Indices(positions, places.queries.device());
}

// `function` maps fp64 angles [position, rate] to a table, from which each query takes its
// row.
template <typename Function>
at::Tensor OfAngles(const Places& places, const at::Tensor& rates, Function function) {
  const int64_t end = places.keys.longest();
  const int64_t first = places.keys.has_padding() ? 0 : end - places.queries.longest();
  const at::Tensor table = function(at::outer(at::arange(first, end, at::kDouble), rates));
  return kernels::ToDevice(table, places.queries.device())
      .index_select(0, PositionsFrom(first, places));
}

at::Tensor UsualRates(int64_t width) {
  return at::pow(10000.0, at::arange(0, width, 2, at::kDouble) / -width);
}

at::Tensor Turns(const Places& places, int64_t heads, const at::Tensor& rates) {
  return OfAngles(places, rates, [&](const at::Tensor& angles) {
    return at::complex(angles.cos().to(at::kFloat), angles.sin().to(at::kFloat)).repeat({1, heads});
  });
}

}  // namespace

at::Tensor Places::Positions() const { return PositionsFrom(0, *this); }

at::Tensor Places::Waves(int64_t width) const {
  return OfAngles(*this, UsualRates(width), [](const at::Tensor& angles) {
    return at::stack({angles.sin(), angles.cos()}, -1).flatten(1).to(at::kFloat);
  });
}

void Places::Rotate(int64_t heads, int64_t head_width) {
  rotation = Turns(*this, heads, UsualRates(head_width));
}

void Places::RotateHalves(int64_t heads, std::span<const double> rates) {
  rotation = Turns(*this, heads, at::tensor(at::ArrayRef(rates.data(), rates.size())));
  rotation_gap = std::ssize(rates);
}

}  // namespace lockstep
