#include "kernels/packing.h"

#include <algorithm>
#include <numeric>

#include "kernels/differentiable.h"
#include "kernels/transfer.h"

namespace lockstep::kernels {

at::Tensor IsPadding(std::span<const int64_t> lengths, int64_t places, at::Device device) {
  return at::arange(places, device).ge(Indices(lengths, device).unsqueeze(1));
}

Packing::Packing(std::span<const int64_t> lengths, at::Device device)
    : longest_(std::ranges::max(lengths)) {
  std::inclusive_scan(lengths.begin(), lengths.end(), std::back_inserter(starts_));
  if (rows() == sequences() * longest_) return;
  std::vector<int64_t> row_of_cell(sequences() * longest_, -1);
  std::vector<int64_t> cell_of_row(rows());
  for (int64_t i = 0; i < sequences(); ++i) {
    std::iota(row_of_cell.begin() + i * longest_, row_of_cell.begin() + i * longest_ + length(i),
              start(i));
    std::iota(cell_of_row.begin() + start(i), cell_of_row.begin() + start(i + 1), i * longest_);
  }
  row_of_cell_ = Indices(row_of_cell, device);
  padding_ = row_of_cell_.lt(0).view({sequences(), longest_, 1});
  row_of_cell_.clamp_min_(0);
  cell_of_row_ = Indices(cell_of_row, device);
}

// Each is the other's gradient, which spares a GPU the ordered sums behind index_select's.
at::Tensor Packing::Pad(const at::Tensor& packed) const {
  const std::array shape{sequences(), longest_, packed.size(1)};
  if (!padding_.defined()) return packed.reshape(shape);
  return Differentiable(
      {packed},
      [&](Tensors&) {
        return packed.index_select(0, row_of_cell_).view(shape).masked_fill_(padding_, 0);
      },
      [*this](const at::Tensor& gradient, const Tensors&) { return Tensors{Pack(gradient)}; });
}

at::Tensor Packing::Pack(const at::Tensor& padded) const {
  CHECK(padded.size(0) == sequences() && padded.size(1) == longest_);
  if (!padding_.defined()) return padded.flatten(0, 1);
  return Differentiable(
      {padded}, [&](Tensors&) { return padded.flatten(0, 1).index_select(0, cell_of_row_); },
      [*this](const at::Tensor& gradient, const Tensors&) { return Tensors{Pad(gradient)}; });
}

std::vector<int64_t> Packing::Places() const {
  std::vector<int64_t> places(rows());
  for (int64_t i = 0; i < sequences(); ++i)
    std::iota(places.begin() + start(i), places.begin() + start(i + 1), 0);
  return places;
}

}  // namespace lockstep::kernels
