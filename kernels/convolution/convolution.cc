#include "kernels/convolution/convolution.h"

#include "kernels/convolution/vector_convolution.h"
#include "kernels/device/convolution_work.h"
#include "kernels/device/launch.h"
#include "kernels/linear.h"
#include "kernels/runtime/differentiable.h"

namespace lockstep::kernels {
namespace {

using device::FloatsOf;

// Returns [group, pixel, tap * channel], in the type of the products.
at::Tensor PatchesOf(const at::Tensor& x, const Packing& inputs, const Packing& outputs,
                     const device::PatchLayout& layout, Path path) {
  const auto forward = [&](Tensors&) {
    const at::Tensor image = x.contiguous();
    at::Tensor patches = x.new_empty({layout.channels / layout.group_channels, layout.pixels,
                                      layout.Taps() * layout.group_channels},
                                     ProductType(x));
    const device::Patches work{layout, FloatsOf(image), FloatsOf(patches)};
    device::Launch(work, layout.outputs.Tiles(work.TileSize()), x.device(), path);
    return patches;
  };
  // The layout points into the two packings.
  const auto backward = [layout, path, packings = std::pair(inputs, outputs),
                         shape = x.sizes().vec(),
                         type = x.scalar_type()](const at::Tensor& gradient, const Tensors&) {
    const at::Tensor given = gradient.contiguous();
    const at::Tensor of_image = given.new_empty(shape, type);
    const device::PatchGradients work{layout, FloatsOf(of_image), FloatsOf(given)};
    device::Launch(work, layout.inputs.Tiles(work.TileSize()), given.device(), path);
    return Tensors{of_image};
  };
  return Differentiable({x}, forward, backward);
}

}  // namespace

at::Tensor Convolution(const at::Tensor& x, const Packing& inputs, const Packing& outputs,
                       const at::Tensor& weight, const at::Tensor& bias,
                       const ConvolutionOptions& options, Path path) {
  CHECK(x.size(0) == inputs.rows() && inputs.sequences() == outputs.sequences());
  if (x.dim() == 2 && UsesVectorProducts(path, x)) {
    return VectorConvolution(x, inputs, outputs, weight.mT().flatten(1).contiguous().to(at::kFloat),
                             weight.size(2), bias, options);
  }
  if (x.dim() == 2)
    return Convolution(x.unsqueeze(1), inputs, outputs, weight.unsqueeze(3), bias, options, path)
        .squeeze(1);
  CHECK(x.size(2) % weight.size(1) == 0 && x.size(1) >= weight.size(3));
  const int64_t out_bins = (x.size(1) - weight.size(3)) / options.stride + 1;
  const at::Tensor patches = PatchesOf(x, inputs, outputs,
                                       {.inputs = inputs.OnDevice(),
                                        .outputs = outputs.OnDevice(),
                                        .bins = x.size(1),
                                        .out_bins = out_bins,
                                        .pixels = outputs.rows() * out_bins,
                                        .channels = x.size(2),
                                        .group_channels = weight.size(1),
                                        .frame_taps = weight.size(2),
                                        .bin_taps = weight.size(3),
                                        .stride = options.stride,
                                        .padding = options.padding},
                                       path);
  const std::array shape{outputs.rows(), out_bins, weight.size(0)};
  const at::Tensor matrix = weight.permute({0, 2, 3, 1}).flatten(1).contiguous();
  const int64_t groups = patches.size(0);
  if (groups == 1) return Linear(patches.squeeze(0), matrix, bias, path).view(shape);
  const at::Tensor products =
      patches.bmm(matrix.unflatten(0, {groups, -1}).mT()).transpose(0, 1).reshape(shape);
  return bias.defined() ? products + bias : products;
}

}  // namespace lockstep::kernels
