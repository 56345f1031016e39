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

// `function` maps fp64 angles [position, width / 2] to a table, from which each query takes its
// row.
template <typename Function>
at::Tensor OfAngles(const Places& places, int64_t width, Function function) {
  const int64_t end = places.keys.longest();
  const int64_t first = places.keys.has_padding() ? 0 : end - places.queries.longest();
  const at::Tensor rates = at::pow(10000.0, at::arange(0, width, 2, at::kDouble) / -width);
  const at::Tensor table = function(at::outer(at::arange(first, end, at::kDouble), rates));
  return kernels::ToDevice(table, places.queries.device())
      .index_select(0, PositionsFrom(first, places));
}

}  // namespace

at::Tensor Places::Positions() const { return PositionsFrom(0, *this); }

at::Tensor Places::Waves(int64_t width) const {
  return OfAngles(*this, width, [](const at::Tensor& angles) {
    return at::stack({angles.sin(), angles.cos()}, -1).flatten(1).to(at::kFloat);
  });
}

void Places::HideLaterKeys() {
  if (queries.longest() == 1) return;
  CHECK_EQ(queries.rows(), keys.rows());
  if (!offset_bias.defined()) offset_bias = at::zeros({1, 2 * keys.longest() - 1}, keys.device());
  offset_bias.slice(1, keys.longest()).fill_(-INFINITY);
}

void Places::Rotate(int64_t heads, int64_t head_width) {
  rotation = OfAngles(*this, head_width, [&](const at::Tensor& angles) {
    return at::complex(angles.cos().to(at::kFloat), angles.sin().to(at::kFloat)).repeat({1, heads});
  });
}

}  // namespace lockstep
