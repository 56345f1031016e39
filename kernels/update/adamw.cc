#include "kernels/update/adamw.h"

#include "kernels/device/launch.h"
#include "kernels/device/step_work.h"
#include "kernels/runtime/cpu.h"

namespace lockstep::kernels {

void AdamWUpdate(const at::Tensor& sums, const AdamWFactors& factors, const at::Tensor& decays,
                 const at::Tensor& weights, const at::Tensor& mean, const at::Tensor& variance,
                 Path path) {
  const int64_t blocks = decays.numel();
  CHECK_EQ(sums.numel(), blocks * simd::kBlockSize);
  for (const at::Tensor* tensor : {&sums, &weights, &mean, &variance}) {
    CHECK(tensor->is_contiguous() && tensor->numel() == sums.numel());
  }
  if (UsesDeviceCode(path, weights)) {
    return device::Launch(device::AdamW{{sums.const_data_ptr(), !sums.is_floating_point()},
                                        factors,
                                        decays.const_data_ptr<bool>(),
                                        weights.data_ptr<float>(),
                                        mean.data_ptr<float>(),
                                        variance.data_ptr<float>()},
                          blocks, weights.device(), path);
  }
  if (UsesVectorCode(path, weights)) {
    const auto update = [&](const auto* values) {
      ForEachPartOfRows(blocks, simd::kBlockSize, [&](int64_t first, int64_t count) {
        const int64_t at = first * simd::kBlockSize;
        simd::AdamW(values + at, count, factors, decays.const_data_ptr<bool>() + first,
                    Out(weights) + at, Out(mean) + at, Out(variance) + at);
      });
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
  weights.view({blocks, -1}).mul_(at::where(decays, factors.decay, 1.0).unsqueeze(1));
  weights.addcdiv_(mean, root, -factors.step_size);
}

}  // namespace lockstep::kernels
