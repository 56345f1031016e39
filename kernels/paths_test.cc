// The vector path of each kernel against its ATen path.
#include <gtest/gtest.h>

#include "kernels/adamw.h"
#include "kernels/depthwise_convolution.h"
#include "kernels/dropout.h"
#include "kernels/gradient_sum.h"

namespace lockstep::kernels {
namespace {

class PathsTest : public testing::Test {
  void SetUp() override { at::manual_seed(1); }
};

// The output and the gradients of all inputs agree.
void ExpectPathsAgree(const std::vector<at::Tensor>& inputs, double tolerance,
                      const std::function<at::Tensor(Path)>& function) {
  const at::Tensor fast = function(Path::kFastest);
  const at::Tensor plain = function(Path::kAten);
  EXPECT_TRUE(fast.allclose(plain, 0, tolerance));
  const at::Tensor upstream = at::randn_like(fast);
  const auto fast_gradients = torch::autograd::grad({fast}, inputs, {upstream});
  const auto plain_gradients = torch::autograd::grad({plain}, inputs, {upstream});
  for (size_t i = 0; i < inputs.size(); ++i) {
    EXPECT_TRUE(fast_gradients[i].allclose(plain_gradients[i], 0, tolerance)) << i;
  }
}

TEST_F(PathsTest, Dropout) {
  const at::Tensor x = at::randn({331, 77}).t().requires_grad_();
  const at::Tensor residual = at::randn({77, 331}).requires_grad_();
  for (const int seed : {1, 2, 3, 4}) {
    ExpectPathsAgree({x}, 0, [&](Path path) { return Dropout(x, 0.3, RandomKey(seed), path); });
    ExpectPathsAgree({x, residual}, 0, [&](Path path) {
      return AddDropout(residual, 0.5, x, 0.3, RandomKey(seed), path);
    });
  }
}

TEST_F(PathsTest, DropoutsGradientHasTheSameMask) {
  const at::Tensor x = at::ones({1000}).requires_grad_();
  const at::Tensor residual = at::zeros({1000}).requires_grad_();
  const at::Tensor out = AddDropout(residual, 0.5, x, 0.75, RandomKey(1));
  out.sum().backward();
  EXPECT_EQ(out.max().item<float>(), 2);
  EXPECT_TRUE(x.grad().equal(out));
  EXPECT_TRUE(residual.grad().equal(x));
}

TEST_F(PathsTest, DropoutMasksAreIndependent) {
  const auto dropped = [](int site) {
    return Dropout(at::ones({1 << 20}), 0.1, RandomKey(0).With(site)).eq(0).to(at::kDouble);
  };
  const at::Tensor mask = dropped(0);
  EXPECT_NEAR(mask.mean().item<double>(), 0.1, 1e-3);
  EXPECT_NEAR((mask * dropped(1)).mean().item<double>(), 0.01, 4e-4);
  for (const int lag : {1, 2, 8, 144, 256, 4096}) {
    EXPECT_NEAR((mask * mask.roll(lag)).mean().item<double>(), 0.01, 4e-4) << lag;
  }
}

TEST_F(PathsTest, DepthwiseConvolution) {
  for (const int64_t frames : {1, 3, 40}) {
    const at::Tensor x = at::randn({2, frames, 19}).requires_grad_();
    const at::Tensor weight = at::randn({19, 1, 7}).requires_grad_();
    const at::Tensor bias = at::randn({19}).requires_grad_();
    ExpectPathsAgree({x, weight, bias}, 1e-4,
                     [&](Path path) { return DepthwiseConvolution(x, weight, bias, path); });
  }
}

TEST_F(PathsTest, IntegerSum) {
  const at::Tensor gradient = at::randn({1001}) * at::logspace(-15, 3, 1001);
  const at::Tensor expected = (gradient.to(at::kDouble) * 0x1p44).round().to(at::kLong) * 2;
  for (const Path path : {Path::kFastest, Path::kAten, Path::kDeviceCode}) {
    const at::Tensor sums = at::ones({1001}, at::kLong);
    const at::Tensor overflow = at::zeros({}, at::kLong);
    AddAsIntegers({{{gradient, sums, /*overwrite=*/true}}}, 1, 8, overflow, path);
    AddAsIntegers({{{gradient * 4, sums, /*overwrite=*/false}}}, 4, 8, overflow, path);
    EXPECT_TRUE(sums.equal(expected));
    EXPECT_EQ(overflow.item<int64_t>(), 0);
  }
}

TEST_F(PathsTest, FlagsFromTheLimitOn) {
  for (const Path path : {Path::kFastest, Path::kAten, Path::kDeviceCode}) {
    const auto flags = [&](float value) {
      const at::Tensor overflow = at::zeros({}, at::kLong);
      AddAsIntegers({{{at::full({1}, value), at::zeros({1}, at::kLong), true}}}, 1, 8, overflow,
                    path);
      return overflow.item<int64_t>() == 1;
    };
    EXPECT_FALSE(flags(std::nextafter(0x1p16F, 0.0F)));
    EXPECT_TRUE(flags(0x1p16F) && flags(-0x1p16F) && flags(NAN) && flags(3e38F));
  }
}

TEST_F(PathsTest, NormAndUpdate) {
  const AdamWFactors factors{0x1p-44, 0.9F, 0.98F, 0.1F, 0.02F, 1e-8F, 0.999F, 0.01F, 1.5F};
  for (const at::ScalarType type : {at::kLong, at::kFloat}) {
    const at::Tensor sums = (at::randn({4 * kBlockSize}) * 0x1p44).to(type);
    EXPECT_TRUE(BlockSquares(sums).allclose(BlockSquares(sums, Path::kAten), 1e-14));
    const at::Tensor fast = at::rand({3, sums.numel()});
    const at::Tensor plain = fast.clone();
    const at::Tensor decays = at::arange(4).lt(2);
    AdamWUpdate(sums, factors, decays, fast[0], fast[1], fast[2]);
    AdamWUpdate(sums, factors, decays, plain[0], plain[1], plain[2], Path::kAten);
    EXPECT_TRUE(fast.allclose(plain, 0, 1e-6));
  }
}

}  // namespace
}  // namespace lockstep::kernels
