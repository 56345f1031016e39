#include "kernels/depthwise_convolution.h"

#include "kernels/cpu.h"
#include "kernels/differentiable.h"
#include "kernels/simd.h"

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

}  // namespace

at::Tensor DepthwiseConvolution(const at::Tensor& x, const Packing& clips, const at::Tensor& weight,
                                const at::Tensor& bias, Path path) {
  CHECK(x.size(0) == clips.rows() && weight.size(0) == x.size(1) && weight.size(2) % 2 == 1);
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
    return {Convolve(given, clips, saved[1].flip(2)), taps.sum(0).t().unsqueeze(1), given.sum(0)};
  };
  return Differentiable({x, weight, bias}, forward, backward);
}

}  // namespace lockstep::kernels
