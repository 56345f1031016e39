// Layers for models to share. Unlike torch::nn's, they never touch ATen's default generator.
#pragma once

#include "base/random.h"
#include "kernels/activation.h"
#include "kernels/attention/attention.h"
#include "kernels/linear.h"
#include "kernels/norm.h"
#include "third_party/torch.h"

namespace lockstep {

using kernels::Activation;

// Gives each matrix or kernel, and the `bias` beside it, uniform values within 1/sqrt(its inputs),
// as PyTorch does. Any other `weight` gets ones, and the rest zeros. A parameter's values depend on
// the key and its name alone.
void InitializeParameters(torch::nn::Module& module, RandomKey key);

// Holds a weight of the given shape, and perhaps a bias for each index of its first dimension.
struct WeightAndBias : torch::nn::Module {
  explicit WeightAndBias(at::IntArrayRef shape, bool has_bias = true);

  at::Tensor weight;
  at::Tensor bias;  // It is undefined if there is none.
};

// The dropout of one forward pass. Each call is a new site, with a mask of its own; a copy goes on
// to repeat the original's masks.
class Dropout {
 public:
  Dropout() = default;  // This one drops nothing.
  Dropout(double rate, RandomKey key) : rate_(rate), key_(key), has_key_(true) {}

  at::Tensor operator()(const at::Tensor& x);
  // Returns residual + weight * dropout(x).
  at::Tensor Add(const at::Tensor& residual, const at::Tensor& x, double weight = 1);
  // Returns dropout(activation(x) * gate). The gate may be undefined.
  at::Tensor Activate(Activation activation, const at::Tensor& x, const at::Tensor& gate = {});
  at::Tensor Relu(const at::Tensor& x) { return Activate(Activation::kRelu, x); }
  at::Tensor Silu(const at::Tensor& x) { return Activate(Activation::kSilu, x); }
  // Returns the options with dropout on the attention's weights.
  kernels::AttentionOptions Within(kernels::AttentionOptions options);
  // Returns an adapter with its mask for this pass, at the adapter's own rate. It takes no site, so
  // the other masks are the same with and without adapters.
  kernels::LowRank Within(kernels::LowRank adapter) const;

 private:
  double rate_ = 0;
  RandomKey key_{0};
  bool has_key_ = false;
  int64_t site_ = 0;
};

struct LinearOptions {
  bool has_bias = true;
  bool avoids_fp16 = false;  // Under fp16 it computes in fp32, as its outputs may pass 65504.
};

// Every model multiplies by its weights through this layer.
struct Linear : WeightAndBias {
  Linear(int64_t inputs, int64_t outputs, LinearOptions options = {})
      : WeightAndBias({outputs, inputs}, options.has_bias), options(options) {}

  // `dropout` serves the adapter alone.
  at::Tensor operator()(const at::Tensor& x, const Dropout& dropout = {}) const;
  // Computes the outputs from `first` to before `end` alone. The layer must have a bias, and no
  // adapter.
  at::Tensor Part(const at::Tensor& x, int64_t first, int64_t end) const;

  // It moves a placeholder (models/io/placeholder.h) without giving it memory.
  using Module::to;
  void to(at::Device device, bool non_blocking = false) override;

  LinearOptions options;
  std::optional<kernels::LowRank> adapter;  // models/lora adds it.
};

struct LayerNorm : WeightAndBias {
  // Without a bias it is RMSNorm, which does not subtract the mean either.
  explicit LayerNorm(int64_t width, double epsilon = 1e-5, bool has_bias = true)
      : WeightAndBias({width}, has_bias), epsilon(epsilon) {}

  at::Tensor operator()(const at::Tensor& x) const {
    return bias.defined() ? kernels::LayerNorm(x, weight, bias, epsilon)
                          : kernels::RmsNorm(x, weight, epsilon);
  }

  double epsilon;
};

// A table with a vector for each token. Called as a Linear, it is the output layer that is tied to
// that table.
struct Embedding : Linear {
  Embedding(int64_t tokens, int64_t width, bool is_output = false)
      : Linear(width, tokens, {.has_bias = false}), is_output(is_output) {}

  at::Tensor Lookup(const at::Tensor& tokens) const;

  bool is_output;
};

// Creates a child of `parent`, which owns it.
template <typename Layer, typename... Arguments>
Layer& AddLayer(torch::nn::Module& parent, const std::string& name, const Arguments&... arguments) {
  return *parent.register_module(name, std::make_shared<Layer>(arguments...));
}

inline const LayerNorm* AddRmsNorm(torch::nn::Module& parent, const std::string& name,
                                   int64_t width, double epsilon) {
  return &AddLayer<LayerNorm>(parent, name, width, epsilon, /*has_bias=*/false);
}

}  // namespace lockstep
