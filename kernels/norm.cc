#include "kernels/norm.h"

#include "kernels/runtime/cpu.h"
#include "kernels/runtime/differentiable.h"
#include "kernels/simd/simd.h"
#include "kernels/sums.h"

namespace lockstep::kernels {
namespace {

constexpr int64_t kRowsInPart = 128;

simd::RowMoments* Moments(const at::Tensor& moments) {
  return reinterpret_cast<simd::RowMoments*>(Out(moments));
}

// Without a bias, it is RMSNorm.
at::Tensor Normalize(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias,
                     float epsilon) {
  const int64_t width = weight.numel();
  CHECK_EQ(x.size(-1), width);
  const int64_t rows = x.numel() / width;
  const auto forward = [&](Tensors& saved) {
    const at::Tensor input = x.contiguous();
    const at::Tensor moments = at::empty({rows, 2}, at::kFloat);
    at::Tensor out = at::empty_like(input);
    ForEachPart(rows, kRowsInPart, [&](int64_t first, int64_t count) {
      simd::Normalize({width, epsilon, In(weight), In(bias)}, In(input) + first * width, count,
                      Moments(moments) + first, Out(out) + first * width);
    });
    saved = {input, moments, weight, bias};
    return out;
  };
  const auto backward = [=](const at::Tensor& gradient, const Tensors& saved) -> Tensors {
    const at::Tensor given = gradient.contiguous();
    const at::Tensor of_input = at::empty_like(given);
    const at::Tensor by_part =
        at::zeros({simd::RoundUp(rows, kRowsInPart) / kRowsInPart, 2, width}, at::kFloat);
    ForEachPart(rows, kRowsInPart, [&](int64_t first, int64_t count) {
      const int64_t at = first * width;
      simd::NormGradients({width, epsilon, In(saved[2]), In(saved[3])}, In(saved[0]) + at, count,
                          Moments(saved[1]) + first, In(given) + at, Out(of_input) + at,
                          Out(by_part) + first / kRowsInPart * 2 * width);
    });
    const at::Tensor of_parameters = SumAlong(by_part, 0)[0];
    return {of_input, of_parameters[0], of_parameters[1]};
  };
  return Differentiable({x, weight, bias}, forward, backward);
}

}  // namespace

at::Tensor LayerNorm(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias,
                     double epsilon, Path path) {
  CHECK(bias.defined());
  return UsesVectorCode(path, x) ? Normalize(x, weight, bias, epsilon)
                                 : at::layer_norm(x, weight.sizes(), weight, bias, epsilon);
}

at::Tensor RmsNorm(const at::Tensor& x, const at::Tensor& weight, double epsilon, Path path) {
  return UsesVectorCode(path, x) ? Normalize(x, weight, {}, epsilon)
                                 : at::rms_norm(x, weight.sizes(), weight, epsilon);
}

}  // namespace lockstep::kernels
