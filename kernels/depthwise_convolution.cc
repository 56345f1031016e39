#include "kernels/depthwise_convolution.h"

#include "kernels/simd.h"

namespace lockstep::kernels {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::tensor_list;

simd::ConvolutionShape ShapeOf(const at::Tensor& x, const at::Tensor& weight) {
  return {.clips = x.size(0), .frames = x.size(1), .channels = x.size(2), .taps = weight.size(2)};
}

at::Tensor Convolve(const at::Tensor& x, const at::Tensor& weight) {
  const at::Tensor taps = weight.squeeze(1).t().contiguous();
  at::Tensor out = at::empty(x.sizes(), x.options());
  simd::Depthwise(x.const_data_ptr<float>(), taps.const_data_ptr<float>(), ShapeOf(x, weight),
                  out.data_ptr<float>());
  return out;
}

struct ChannelsLastDepthwise : torch::autograd::Function<ChannelsLastDepthwise> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& x, const at::Tensor& weight,
                            const at::Tensor& bias) {
    context->save_for_backward({x, weight});
    return Convolve(x, weight).add_(bias);
  }

  static tensor_list backward(AutogradContext* context, tensor_list gradients) {
    const tensor_list saved = context->get_saved_variables();
    const at::Tensor& x = saved[0];
    const at::Tensor& weight = saved[1];
    const at::Tensor gradient = gradients[0].contiguous();
    const at::Tensor taps = at::zeros({weight.size(2), weight.size(0)}, x.options());
    simd::AddDepthwiseTapGradients(x.const_data_ptr<float>(), gradient.const_data_ptr<float>(),
                                   ShapeOf(x, weight), taps.data_ptr<float>());
    return {Convolve(gradient, weight.flip(2)), taps.t().unsqueeze(1),
            gradient.flatten(0, 1).sum(0)};
  }
};

}  // namespace

at::Tensor DepthwiseConvolution(const at::Tensor& x, const at::Tensor& weight,
                                const at::Tensor& bias, Path path) {
  CHECK(x.dim() == 3 && weight.size(0) == x.size(2) && weight.size(2) % 2 == 1);
  if (UsesVectorCode(path, x)) return ChannelsLastDepthwise::apply(x.contiguous(), weight, bias);
  return at::conv1d(x.transpose(1, 2), weight, bias, /*stride=*/1, /*padding=*/weight.size(2) / 2,
                    /*dilation=*/1, /*groups=*/x.size(2))
      .transpose(1, 2);
}

}  // namespace lockstep::kernels
