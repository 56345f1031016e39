#include "kernels/runtime/packing.h"

#include <algorithm>
#include <numeric>

#include "kernels/device/launch.h"
#include "kernels/runtime/differentiable.h"
#include "kernels/runtime/transfer.h"

namespace lockstep::kernels {

at::Tensor IsPadding(std::span<const int64_t> lengths, int64_t places, at::Device device) {
  return at::arange(places, device).ge(Indices(lengths, device).unsqueeze(1));
}

Packing::Packing(std::span<const int64_t> lengths, at::Device device)
    : longest_(std::ranges::max(lengths)), device_(device) {
  std::inclusive_scan(lengths.begin(), lengths.end(), std::back_inserter(starts_));
  if (has_padding()) starts_on_device_ = Indices(starts_, device);
}

device::Sequences Packing::OnDevice() const {
  return {has_padding() ? starts_on_device_.const_data_ptr<int64_t>() : nullptr, sequences(),
          longest_};
}

void Packing::MoveRows(const at::Tensor& packed, const at::Tensor& padded, bool pads) const {
  device::Launch(device::MoveRows{.sequences = OnDevice(),
                                  .packed = device::RowsOf(packed),
                                  .row_stride = packed.stride(0),
                                  .padded = device::RowsOf(padded),
                                  .sequence_stride = padded.stride(0),
                                  .head_stride = padded.stride(1),
                                  .place_stride = padded.stride(2),
                                  .heads = padded.size(1),
                                  .places = padded.size(2),
                                  .channels = padded.size(3),
                                  .pads = pads},
                 device::RowGroups(sequences() * padded.size(2)), packed.device(), Path::kFastest);
}

// Each of the next two is the other's gradient.
at::Tensor Packing::PadByHead(const at::Tensor& packed, int64_t heads, int64_t places) const {
  CHECK(packed.size(0) == rows() && packed.size(1) % heads == 0 && places >= longest_);
  const int64_t channels = packed.size(1) / heads;
  if (rows() == sequences() * places)
    return packed.reshape({sequences(), places, heads, channels}).transpose(1, 2);
  const auto forward = [&](Tensors&) {
    at::Tensor padded = packed.new_empty({sequences(), heads, places, channels});
    MoveRows(device::WithDenseRows(packed), padded, /*pads=*/true);
    return padded;
  };
  return Differentiable({packed}, forward, [*this](const at::Tensor& gradient, const Tensors&) {
    return Tensors{PackByHead(gradient)};
  });
}

at::Tensor Packing::PackByHead(const at::Tensor& padded) const {
  const int64_t heads = padded.size(1);
  const int64_t places = padded.size(2);
  CHECK(padded.size(0) == sequences() && places >= longest_);
  if (rows() == sequences() * places) return padded.transpose(1, 2).reshape({rows(), -1});
  const auto forward = [&](Tensors&) {
    at::Tensor packed = padded.new_empty({rows(), heads * padded.size(3)});
    MoveRows(packed, device::WithDenseRows(padded), /*pads=*/false);
    return packed;
  };
  return Differentiable({padded}, forward, [=, *this](const at::Tensor& gradient, const Tensors&) {
    return Tensors{PadByHead(gradient, heads, places)};
  });
}

std::vector<int64_t> Packing::Lengths() const {
  std::vector<int64_t> lengths(sequences());
  for (int64_t i = 0; i < sequences(); ++i) lengths[i] = length(i);
  return lengths;
}

}  // namespace lockstep::kernels
