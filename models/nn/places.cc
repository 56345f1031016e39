#include "models/nn/places.h"

#include "base/portable_math.h"
#include "kernels/runtime/transfer.h"

namespace lockstep {
namespace {

std::vector<int64_t> PositionsOf(const Places& places) {
  std::vector<int64_t> positions;
  for (int64_t i = 0; i < places.queries.sequences(); ++i) {
    const int64_t keys = places.keys.length(i);
    for (int64_t place = keys - places.queries.length(i); place < keys; ++place)
      positions.push_back(place);
  }
  return positions;
}

// `function` maps the cosines and sines [position, rate, 2] of each rate times each position to a
// table, from which each query takes its row.
template <typename Function>
at::Tensor OfAngles(const Places& places, std::span<const double> rates, Function function) {
  std::vector<int64_t> positions = PositionsOf(places);
  const auto [first, last] = std::ranges::minmax(positions);
  const at::Tensor table = at::empty({last + 1 - first, std::ssize(rates), 2}, at::kFloat);
  float* next = table.data_ptr<float>();
  for (int64_t position = first; position <= last; ++position) {
    for (const double rate : rates) {
      *next++ = static_cast<float>(portable::Cos(position * rate));
      *next++ = static_cast<float>(portable::Sin(position * rate));
    }
  }
  for (int64_t& position : positions) position -= first;
  const at::Device device = places.queries.device();
  return kernels::ToDevice(function(table), device)
      .index_select(0, kernels::Indices(positions, device));
}

std::vector<double> UsualRates(int64_t width) {
  std::vector<double> rates((width + 1) / 2);
  for (int64_t i = 0; i < std::ssize(rates); ++i) rates[i] = portable::Pow(10000, -2.0 * i / width);
  return rates;
}

at::Tensor Turns(const Places& places, int64_t heads, std::span<const double> rates) {
  return OfAngles(places, rates, [&](const at::Tensor& table) {
    return at::view_as_complex(table).repeat({1, heads});
  });
}

}  // namespace

at::Tensor Places::Positions() const {
  return kernels::Indices(PositionsOf(*this), queries.device());
}

at::Tensor Places::Waves(int64_t width) const {
  return OfAngles(*this, UsualRates(width),
                  [](const at::Tensor& table) { return table.flip(2).flatten(1); });
}

void Places::Rotate(int64_t heads, int64_t head_width) {
  rotation = Turns(*this, heads, UsualRates(head_width));
}

void Places::RotateHalves(int64_t heads, std::span<const double> rates) {
  rotation = Turns(*this, heads, rates);
  rotation_gap = std::ssize(rates);
}

}  // namespace lockstep
