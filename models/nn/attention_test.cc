#include "models/nn/attention.h"

#include <gtest/gtest.h>

#include "models/io/model_folder.h"

namespace lockstep {
namespace {

using Lengths = std::vector<int64_t>;

constexpr int64_t kHeads = 4;
constexpr int64_t kHeadWidth = 6;

// Causal, rotary attention with two key heads, written with plain operations on one sequence.
at::Tensor Reference(const at::Tensor& x, const NamedTensors& weights) {
  const auto layer = [&](const std::string& name, const at::Tensor& input) {
    return at::linear(input, weights.at(name + ".weight"), weights.at(name + ".bias"));
  };
  const auto by_head = [&](const char* name) {
    return layer(name, x).unflatten(1, {-1, kHeadWidth}).transpose(0, 1);
  };
  const at::Tensor angles =
      at::outer(at::arange(x.size(0), at::kFloat),
                at::pow(10000, -at::arange(0, kHeadWidth, 2, at::kFloat) / kHeadWidth));
  const auto turned = [&](const at::Tensor& y) {
    const at::Tensor even = y.slice(2, 0, kHeadWidth, 2);
    const at::Tensor odd = y.slice(2, 1, kHeadWidth, 2);
    return at::stack(
               {even * angles.cos() - odd * angles.sin(), even * angles.sin() + odd * angles.cos()},
               -1)
        .flatten(2);
  };
  const at::Tensor attended = at::scaled_dot_product_attention(
      turned(by_head("q_proj")), turned(by_head("k_proj")), by_head("v_proj"), {}, 0,
      /*is_causal=*/true, {}, /*enable_gqa=*/true);
  return layer("out_proj", attended.transpose(0, 1).flatten(1));
}

class GroupedRotaryAttention : public testing::Test {
 protected:
  GroupedRotaryAttention() {
    InitializeParameters(module, RandomKey(1));
    at::manual_seed(1);
    x = 3 * at::randn({23, 16});
  }

  at::Tensor Run(const at::Tensor& input, Places places, const Recall& recall = nullptr) const {
    places.HideLaterKeys();
    places.Rotate(kHeads, kHeadWidth);
    Dropout none;
    return attention.ToItself(input, places, none, recall);
  }

  torch::nn::Module module;
  Attention attention{module,
                      {.width = 16, .heads = kHeads, .key_heads = 2, .head_width = kHeadWidth}};
  at::Tensor x;
};

TEST_F(GroupedRotaryAttention, HasTheOutputsAndGradientsOfPlainOperations) {
  const NamedTensors weights = ParametersOf(module);
  const at::Tensor ours = Run(x, Places::Of(Lengths{18, 5}, at::kCPU));
  const at::Tensor expected =
      at::cat({Reference(x.slice(0, 0, 18), weights), Reference(x.slice(0, 18), weights)});
  EXPECT_TRUE(ours.allclose(expected, 0, 1e-5));
  const auto gradients = [&](const at::Tensor& y) {
    return torch::autograd::grad({y.square().sum()}, module.parameters());
  };
  const std::vector<at::Tensor> theirs = gradients(expected);
  for (size_t i = 0; const at::Tensor& gradient : gradients(ours))
    EXPECT_TRUE(gradient.allclose(theirs[i++], 1e-4, 1e-4));
}

TEST_F(GroupedRotaryAttention, GivesTheSameThroughItsCache) {
  const at::NoGradGuard no_grad;
  const at::Tensor whole = Reference(x, ParametersOf(module));
  KeyValueCache cache;
  const Recall recall = std::bind_front(&KeyValueCache::With, &cache);
  for (int64_t place = 0; place < x.size(0); ++place) {
    const Places places{{Lengths{1}, at::kCPU}, {Lengths{place + 1}, at::kCPU}};
    EXPECT_EQ(places.Positions().item<int64_t>(), place);
    EXPECT_TRUE(Run(x.narrow(0, place, 1), places, recall).allclose(whole[place], 0, 1e-5))
        << place;
  }
}

}  // namespace
}  // namespace lockstep
