#include "models/nn/layers.h"

#include <absl/strings/strip.h>

#include <cmath>

#include "kernels/dropout.h"
#include "models/io/placeholder.h"
#include "models/nn/autocast.h"

namespace lockstep {

void InitializeParameters(torch::nn::Module& module, RandomKey key) {
  const at::NoGradGuard no_grad;
  const auto parameters = module.named_parameters();
  for (const auto& entry : parameters) {
    const at::Tensor& parameter = entry.value();
    if (IsPlaceholder(parameter)) continue;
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

WeightAndBias::WeightAndBias(at::IntArrayRef shape, bool has_bias)
    : weight(register_parameter("weight", torch::empty(shape))),
      bias(has_bias ? register_parameter("bias", torch::empty({shape[0]})) : at::Tensor()) {}

at::Tensor Linear::operator()(const at::Tensor& x, const Dropout& dropout) const {
  const auto apply = [&](const at::Tensor& input) {
    return adapter ? kernels::AdaptedLinear(input, weight, bias, dropout.Within(*adapter))
                   : kernels::Linear(input, weight, bias);
  };
  const at::DeviceType device = x.device().type();
  if (!options.avoids_fp16 || Autocast::TypeOn(device) != at::kHalf) return apply(x);
  const Autocast off(device, at::kFloat);
  return apply(x.to(at::kFloat));
}

void Linear::to(at::Device device, bool non_blocking) {
  if (IsPlaceholder(weight)) MakePlaceholder(weight, device);
  Module::to(device, non_blocking);
}

at::Tensor Linear::Part(const at::Tensor& x, int64_t first, int64_t end) const {
  return kernels::Linear(x, weight.slice(0, first, end), bias.slice(0, first, end));
}

at::Tensor Embedding::Lookup(const at::Tensor& tokens) const {
  // A sparse gradient is added to the output layer's dense one, which spares the CPU a table of
  // zeros.
  return at::embedding(weight, tokens, /*padding_idx=*/-1, /*scale_grad_by_freq=*/false,
                       /*sparse=*/is_output && weight.is_cpu())
      .to(at::kFloat);
}

at::Tensor Dropout::operator()(const at::Tensor& x) {
  return kernels::Dropout(x, rate_, key_.With(site_++));
}

at::Tensor Dropout::Add(const at::Tensor& residual, const at::Tensor& x, double weight) {
  return kernels::AddDropout(residual, weight, x, rate_, key_.With(site_++));
}

at::Tensor Dropout::Activate(Activation activation, const at::Tensor& x, const at::Tensor& gate) {
  return kernels::ActivateAndDrop(activation, x, gate, rate_, key_.With(site_++));
}

kernels::AttentionOptions Dropout::Within(kernels::AttentionOptions options) {
  options.dropout_rate = rate_;
  options.dropout_key = key_.With(site_++);
  return options;
}

kernels::LowRank Dropout::Within(kernels::LowRank adapter) const {
  // Evaluation runs without gradients, and some networks give it a key all the same.
  if (!has_key_ || !at::GradMode::is_enabled()) adapter.dropout_rate = 0;
  adapter.dropout_key = key_.With(site_).With(adapter.dropout_key.bits());
  return adapter;
}

}  // namespace lockstep
