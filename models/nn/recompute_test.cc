#include "models/nn/recompute.h"

#include <gtest/gtest.h>

#include "models/nn/autocast.h"

namespace lockstep {
namespace {

struct Outcome {
  at::Tensor gradient;
  int contributions = 0;
  int calls = 0;
  bool forgot = false;
};

// Three blocks share one weight.
Outcome Train(bool recompute, at::ScalarType type) {
  Outcome outcome;
  const at::Tensor weight = at::arange(64.0).sin().view({8, 8}).requires_grad_();
  weight.register_hook([&](const at::Tensor&) { ++outcome.contributions; });
  std::optional<c10::weak_intrusive_ptr<c10::StorageImpl>> activation;
  at::Tensor x = at::arange(40.0).cos().view({5, 8});
  {
    const Autocast autocast(at::kCPU, type);
    Dropout dropout(0.3, RandomKey(1));
    for (int block = 0; block < 3; ++block) {
      x = RunBlock(recompute, x, dropout, [&](const at::Tensor& input, Dropout& masks) {
        ++outcome.calls;
        const at::Tensor hidden = input.matmul(weight).tanh_();
        activation = hidden.storage().getWeakStorageImpl();
        return masks.Add(input, masks(hidden).matmul(weight));
      });
    }
  }
  outcome.forgot = activation->expired();
  x.square().sum().backward();
  outcome.gradient = weight.grad();
  return outcome;
}

TEST(RunBlock, ForgetsActivationsAndGivesTheSameGradientOnce) {
  for (const at::ScalarType type : {at::kFloat, at::kBFloat16, at::kHalf}) {
    const Outcome kept = Train(false, type);
    const Outcome recomputed = Train(true, type);
    EXPECT_TRUE(recomputed.gradient.equal(kept.gradient));
    EXPECT_EQ(recomputed.contributions, 1);
    EXPECT_EQ(recomputed.calls, 2 * kept.calls);
    EXPECT_TRUE(recomputed.forgot && !kept.forgot);
  }
  EXPECT_FALSE(Train(false, at::kFloat).gradient.equal(Train(false, at::kBFloat16).gradient));
}

}  // namespace
}  // namespace lockstep
