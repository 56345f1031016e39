// Layers for models to share. Unlike torch::nn's, they never touch ATen's default generator.
#pragma once

#include <optional>

#include "base/random.h"
#include "kernels/attention/attention.h"
#include "kernels/linear.h"
#include "kernels/norm.h"
#include "third_party/torch.h"

namespace lockstep {

// Gives each matrix or kernel, and the `bias` beside it, uniform values within 1/sqrt(its inputs),
// as PyTorch does. Any other `weight` gets ones, and the rest zeros. A parameter's values depend on
// the key and its name alone.
void InitializeParameters(torch::nn::Module& module, RandomKey key);

// A weight of the given shape, and a bias for each index of its first dimension.
struct WeightAndBias : torch::nn::Module {
  explicit WeightAndBias(at::IntArrayRef shape);

  at::Tensor weight;
  at::Tensor bias;
};

struct Linear : WeightAndBias {
  Linear(int64_t inputs, int64_t outputs, kernels::Path path = kernels::Path::kFastest)
      : WeightAndBias({outputs, inputs}), path(path) {}
  at::Tensor operator()(const at::Tensor& x) const {
    return kernels::Linear(x, weight, bias, path);
  }

  kernels::Path path;
};

struct LayerNorm : WeightAndBias {
  explicit LayerNorm(int64_t width, double epsilon = 1e-5,
                     kernels::Path path = kernels::Path::kFastest)
      : WeightAndBias({width}), epsilon(epsilon), path(path) {}
  at::Tensor operator()(const at::Tensor& x) const {
    return kernels::LayerNorm(x, weight, bias, epsilon, path);
  }

  double epsilon;
  kernels::Path path;
};

// [position, width / 2], in fp64 on the CPU: the angles of sinusoidal or rotary positions.
at::Tensor PositionAngles(int64_t first, int64_t count, int64_t width);

// Creates a child of `parent`, which owns it.
template <typename Layer, typename... Arguments>
Layer& AddLayer(torch::nn::Module& parent, const std::string& name, const Arguments&... arguments) {
  return *parent.register_module(name, std::make_shared<Layer>(arguments...));
}

// The dropout of one forward pass. Each call is a new site, with a mask of its own; a copy goes on
// to repeat the original's masks.
class Dropout {
 public:
  Dropout() = default;  // None.
  Dropout(double rate, RandomKey key) : rate_(rate), key_(key) {}

  at::Tensor operator()(const at::Tensor& x);
  // residual + weight * dropout(x)
  at::Tensor Add(const at::Tensor& residual, const at::Tensor& x, double weight = 1);
  // dropout(relu(x)) and dropout(silu(x))
  at::Tensor Relu(const at::Tensor& x);
  at::Tensor Silu(const at::Tensor& x);
  // The options, with dropout on the attention's weights.
  kernels::AttentionOptions Within(kernels::AttentionOptions options);

 private:
  double rate_ = 0;
  RandomKey key_{0};
  int64_t site_ = 0;
};

}  // namespace lockstep
