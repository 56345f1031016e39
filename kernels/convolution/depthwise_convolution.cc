#include "kernels/convolution/depthwise_convolution.h"

#include "kernels/device/convolution_work.h"
#include "kernels/device/launch.h"
#include "kernels/runtime/cpu.h"
#include "kernels/runtime/differentiable.h"
#include "kernels/simd/simd.h"
#include "kernels/sums.h"

namespace lockstep::kernels {
namespace {

// Calls body(clip, the index of its first element, its shape).
void ForEachClip(const Packing& clips, const at::Tensor& weight,
                 absl::FunctionRef<void(int64_t, int64_t, simd::ConvolutionShape)> body) {
  ForEachPart(clips.sequences(), 1, [&](int64_t clip, int64_t) {
    body(clip, clips.start(clip) * weight.size(0),
         {.frames = clips.length(clip), .channels = weight.size(0), .taps = weight.size(2)});
  });
}

at::Tensor Convolve(const at::Tensor& x, const Packing& clips, const at::Tensor& weight) {
  const at::Tensor taps = weight.detach().squeeze(1).t().contiguous();
  at::Tensor out = at::empty_like(x);
  ForEachClip(clips, weight, [&](int64_t, int64_t first, simd::ConvolutionShape shape) {
    simd::Depthwise(In(x) + first, In(taps), shape, Out(out) + first);
  });
  return out;
}

at::Tensor DepthwiseOnDevice(const at::Tensor& x, const Packing& clips, const at::Tensor& weight,
                             const at::Tensor& bias, Path path) {
  using device::FloatsOf;
  const int64_t channels = weight.size(0);
  const int64_t taps = weight.size(2);
  // Without biases, it reverses the taps.
  const auto convolve = [=](const at::Tensor& input, const at::Tensor& weights, const float* biases,
                            at::ScalarType type) {
    at::Tensor out = input.new_empty(input.sizes(), type);
    const device::Depthwise work{clips.OnDevice(), FloatsOf(input), In(weights), biases,
                                 FloatsOf(out),    channels,        taps,        biases == nullptr};
    device::Launch(work, work.clips.Tiles(work.kTileSize), out.device(), path);
    return out;
  };
  const auto forward = [&](Tensors& saved) {
    saved = {x.contiguous(), weight.contiguous()};
    return convolve(saved[0], saved[1], In(bias), at::kFloat);
  };
  const auto backward = [=](const at::Tensor& gradient, const Tensors& saved) -> Tensors {
    using Work = device::DepthwiseTapGradients;
    const at::Tensor given = gradient.contiguous();
    const at::Tensor by_tile =
        given.new_empty({clips.OnDevice().Tiles(Work::kTileSize), (taps + 1) * channels});
    device::Launch(
        Work{clips.OnDevice(), FloatsOf(saved[0]), FloatsOf(given), Out(by_tile), channels, taps},
        by_tile.size(0), given.device(), path);
    const Tensors sums = by_tile.sum(0).split_with_sizes({taps * channels, channels});
    return {convolve(given, saved[1], nullptr, saved[0].scalar_type()), sums[0].view_as(saved[1]),
            sums[1]};
  };
  return Differentiable({x, weight, bias}, forward, backward);
}

}  // namespace

at::Tensor DepthwiseConvolution(const at::Tensor& x, const Packing& clips, const at::Tensor& weight,
                                const at::Tensor& bias, Path path) {
  CHECK(x.size(0) == clips.rows() && weight.size(0) == x.size(1) && weight.size(2) % 2 == 1);
  if (UsesDeviceCode(path, x)) return DepthwiseOnDevice(x, clips, weight, bias, path);
  // ATen's own is slow in 16 bits on the CPU.
  if (UsesVectorCode(path, weight) && x.element_size() == 2)
    return DepthwiseConvolution(x.to(at::kFloat), clips, weight, bias, path);
  if (!UsesVectorCode(path, x)) {
    return clips.Pack(at::conv1d(clips.Pad(x).transpose(1, 2), weight, bias, /*stride=*/1,
                                 /*padding=*/weight.size(2) / 2, /*dilation=*/1,
                                 /*groups=*/x.size(1))
                          .transpose(1, 2));
  }
  const auto forward = [&](Tensors& saved) {
    saved = {x.contiguous(), weight};
    return Convolve(saved[0], clips, weight).add_(bias);
  };
  const auto backward = [clips](const at::Tensor& gradient, const Tensors& saved) -> Tensors {
    const at::Tensor given = gradient.contiguous();
    const at::Tensor taps =
        at::zeros({clips.sequences(), saved[1].size(2), given.size(1)}, at::kFloat);
    ForEachClip(clips, saved[1], [&](int64_t clip, int64_t first, simd::ConvolutionShape shape) {
      simd::AddDepthwiseTapGradients(In(saved[0]) + first, In(given) + first, shape,
                                     Out(taps) + clip * taps.stride(0));
    });
    return {Convolve(given, clips, saved[1].flip(2)), SumAlong(taps, 0).permute({2, 0, 1}),
            SumAlong(given, 0)[0]};
  };
  return Differentiable({x, weight, bias}, forward, backward);
}

}  // namespace lockstep::kernels
