#include "kernels/adamw.h"

namespace lockstep::kernels {

void AdamWUpdate(const at::Tensor& sums, const AdamWFactors& factors, const at::Tensor& weights,
                 const at::Tensor& mean, const at::Tensor& variance, Path path) {
  CHECK_EQ(sums.numel() % simd::kBlockSize, 0);
  for (const at::Tensor* tensor : {&sums, &weights, &mean, &variance}) {
    CHECK(tensor->is_contiguous() && tensor->numel() == sums.numel());
  }
  if (UsesVectorCode(path, weights)) {
    const auto update = [&](const auto* values) {
      simd::AdamW(values, sums.numel() / simd::kBlockSize, factors, weights.data_ptr<float>(),
                  mean.data_ptr<float>(), variance.data_ptr<float>());
    };
    sums.is_floating_point() ? update(sums.const_data_ptr<float>())
                             : update(sums.const_data_ptr<int64_t>());
    return;
  }
  const at::Tensor gradient = sums.to(at::kDouble).mul_(factors.gradient_scale).to(at::kFloat);
  mean.mul_(factors.beta1).add_(gradient, factors.one_minus_beta1);
  variance.mul_(factors.beta2).addcmul_(gradient, gradient, factors.one_minus_beta2);
  const at::Tensor root =
      variance.sqrt().mul_(factors.inverse_root_correction).add_(factors.epsilon);
  weights.mul_(factors.decay).addcdiv_(mean, root, -factors.step_size);
}

}  // namespace lockstep::kernels
