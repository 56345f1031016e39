#include "models/nn/layers.h"

#include <absl/strings/strip.h>

#include <cmath>

#include "kernels/dropout.h"

namespace lockstep {

void InitializeParameters(torch::nn::Module& module, RandomKey key) {
  const at::NoGradGuard no_grad;
  const auto parameters = module.named_parameters();
  for (const auto& entry : parameters) {
    const at::Tensor& parameter = entry.value();
    // With zero biases, a masked frame would reach LayerNorm without variance, where the gradient
    // is huge.
    const at::Tensor* weight =
        parameters.find(absl::StrCat(absl::StripSuffix(entry.key(), "bias"), "weight"));
    const at::Tensor& matrix = weight != nullptr ? *weight : parameter;
    if (matrix.dim() < 2) {
      parameter.fill_(entry.key().ends_with("weight") ? 1 : 0);
      continue;
    }
    const RandomKey own_key = key.With(entry.key());
    const double bound = 1 / std::sqrt(matrix[0].numel());
    const at::Tensor values = at::empty(parameter.sizes(), at::kFloat);
    auto* data = values.data_ptr<float>();
    for (int64_t i = 0, size = values.numel(); i < size; ++i) {
      data[i] = static_cast<float>(bound * (2 * own_key.With(i).Uniform() - 1));
    }
    parameter.copy_(values);
  }
}

WeightAndBias::WeightAndBias(at::IntArrayRef shape)
    : weight(register_parameter("weight", torch::empty(shape))),
      bias(register_parameter("bias", torch::empty({shape[0]}))) {}

at::Tensor PositionAngles(int64_t first, int64_t count, int64_t width) {
  const at::Tensor rates = at::pow(10000.0, at::arange(0, width, 2, at::kDouble) / -width);
  return at::outer(at::arange(first, first + count, at::kDouble), rates);
}

at::Tensor Dropout::operator()(const at::Tensor& x) {
  return kernels::Dropout(x, rate_, key_.With(site_++));
}

at::Tensor Dropout::Add(const at::Tensor& residual, const at::Tensor& x, double weight) {
  return kernels::AddDropout(residual, weight, x, rate_, key_.With(site_++));
}

at::Tensor Dropout::Relu(const at::Tensor& x) {
  return kernels::ActivateAndDrop(kernels::Activation::kRelu, x, rate_, key_.With(site_++));
}

at::Tensor Dropout::Silu(const at::Tensor& x) {
  return kernels::ActivateAndDrop(kernels::Activation::kSilu, x, rate_, key_.With(site_++));
}

kernels::AttentionOptions Dropout::Within(kernels::AttentionOptions options) {
  options.dropout_rate = rate_;
  options.dropout_key = key_.With(site_++);
  return options;
}

}  // namespace lockstep
