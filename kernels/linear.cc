#include "kernels/linear.h"

#include "kernels/runtime/cpu.h"
#include "kernels/runtime/differentiable.h"
#include "kernels/runtime/weight_casts.h"

namespace lockstep::kernels {
namespace {

simd::Matrix Rows(const at::Tensor& x) { return AsMatrix(x).Read(); }

at::Tensor Product(simd::Matrix a, simd::Matrix b, at::IntArrayRef shape,
                   const at::Tensor& bias = {}) {
  at::Tensor out = at::empty(shape, at::kFloat);
  MultiplyMatrices(a, b, {In(bias)}, AsMatrix(out));
  return out;
}

// A GPU sums a 16-bit product in fp32, and can return that sum without rounding it.
at::Tensor ProductAs(at::ScalarType type, const at::Tensor& a, const at::Tensor& b) {
  return a.is_cuda() && a.scalar_type() != type ? at::mm(a, b, type) : a.mm(b).to(type);
}

// Unlike autocast's own, it casts no weight that WeightCasts has, and on a GPU no gradient.
at::Tensor LinearIn16Bits(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias) {
  const at::ScalarType type = ProductType(x);
  const auto forward = [&](Tensors& saved) {
    const at::Tensor input = x.to(type);
    const at::Tensor matrix = WeightCasts::Cast(weight, type);
    saved = {weight.requires_grad() ? input : at::Tensor(), matrix};
    return bias.defined() ? at::addmm(WeightCasts::Cast(bias, type), input, matrix.t())
                          : input.mm(matrix.t());
  };
  const auto backward = [input_type = x.scalar_type(), to_input = x.requires_grad(),
                         to_bias = bias.defined() && bias.requires_grad()](const at::Tensor& given,
                                                                           const Tensors& saved) {
    return Tensors{to_input ? ProductAs(input_type, given, saved[1]) : at::Tensor(),
                   saved[0].defined() ? ProductAs(at::kFloat, given.t(), saved[0]) : at::Tensor(),
                   to_bias ? given.sum(0, /*keepdim=*/false, at::kFloat) : at::Tensor()};
  };
  return Differentiable({x, weight, bias}, forward, backward);
}

}  // namespace

at::Tensor Linear(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias,
                  Path path) {
  if (path != Path::kAten && ProductType(weight) != weight.scalar_type()) {
    std::vector<int64_t> shape = x.sizes().vec();
    shape.back() = weight.size(0);
    return LinearIn16Bits(x.reshape({-1, x.size(-1)}), weight, bias).view(shape);
  }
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
