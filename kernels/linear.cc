#include "kernels/linear.h"

#include "kernels/cpu.h"
#include "kernels/differentiable.h"

namespace lockstep::kernels {
namespace {

simd::Matrix Rows(const at::Tensor& x) { return AsMatrix(x).Read(); }

at::Tensor Product(simd::Matrix a, simd::Matrix b, at::IntArrayRef shape,
                   const at::Tensor& bias = {}) {
  at::Tensor out = at::empty(shape, at::kFloat);
  MultiplyMatrices(a, b, {In(bias)}, AsMatrix(out));
  return out;
}

}  // namespace

at::Tensor Linear(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias,
                  Path path) {
  if (!UsesVectorProducts(path, x)) return at::linear(x, weight, bias);
  CHECK(weight.is_contiguous() && weight.dim() == 2 && x.size(-1) == weight.size(1));
  CHECK(!bias.defined() || (bias.is_contiguous() && bias.numel() == weight.size(0)));
  const auto forward = [&](Tensors& saved) {
    const at::Tensor input = x.contiguous();
    saved = {weight.requires_grad() ? input : at::Tensor(), weight};
    std::vector<int64_t> shape = x.sizes().vec();
    shape.back() = weight.size(0);
    return Product(Rows(input), Rows(weight).Transposed(), shape, bias);
  };
  const auto backward = [shape = x.sizes().vec(), to_input = x.requires_grad(),
                         to_bias = bias.defined() && bias.requires_grad()](
                            const at::Tensor& gradient, const Tensors& saved) {
    const at::Tensor given = gradient.contiguous();
    Tensors gradients(3);
    if (to_bias) gradients[2] = given.view({-1, given.size(-1)}).sum(0);
    if (saved[0].defined())
      gradients[1] = Product(Rows(given).Transposed(), Rows(saved[0]), saved[1].sizes());
    if (to_input) gradients[0] = Product(Rows(given), Rows(saved[1]), shape);
    return gradients;
  };
  return Differentiable({x, weight, bias}, forward, backward);
}

}  // namespace lockstep::kernels
