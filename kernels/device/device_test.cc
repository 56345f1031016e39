// The device code, on the CPU's threads and on a GPU, against the CPU's own kernels and ATen.
#include <absl/strings/match.h>

#include "kernels/choose_tokens.h"
#include "kernels/ctc_loss.h"
#include "kernels/device/all_work.h"
#include "kernels/device/device_fixture.h"
#include "kernels/device/ptx.h"
#include "kernels/dropout.h"
#include "kernels/update/adamw.h"
#include "kernels/update/gradient_sum.h"
#include "kernels/update/noise.h"

namespace lockstep::kernels {
namespace {

TEST_P(DeviceCode, DropoutHasTheCpusBits) {
  const at::Tensor x = at::randn({331, 77}).t().requires_grad_();
  const at::Tensor residual = at::randn({77, 331});
  const at::Tensor expected = AddDropout(residual, 0.5, x, 0.3, RandomKey(1));
  const at::Tensor out =
      AddDropout(There(residual), 0.5, There(x), 0.3, RandomKey(1), kDevice).cpu();
  EXPECT_TRUE(out.equal(expected));
  EXPECT_TRUE(torch::autograd::grad({out}, {x}, {residual})[0].equal(
      torch::autograd::grad({expected}, {x}, {residual})[0]));
}

TEST_P(DeviceCode, DropoutRoundsHalfTypesOnce) {
  for (const at::ScalarType type : {at::kBFloat16, at::kHalf}) {
    const at::Tensor x = at::randn({5000}).to(type);
    const at::Tensor residual = at::randn({5000});
    const RandomKey key(2);
    EXPECT_TRUE(Dropout(There(x), 0.3, key, kDevice)
                    .cpu()
                    .equal(Dropout(x.to(at::kFloat), 0.3, key).to(type)));
    EXPECT_TRUE(AddDropout(There(residual), 1, There(x), 0.3, key, kDevice)
                    .cpu()
                    .equal(AddDropout(residual, 1, x.to(at::kFloat), 0.3, key)));
    EXPECT_TRUE(Dropout(There(x.fill_(NAN)), 1e-9, key, kDevice).isnan().all().item<bool>());
  }
}

TEST_P(DeviceCode, NoiseIsNormalAndHasTheCpusBitsInAnyPart) {
  const at::Tensor whole = at::empty({200'001});
  FillWithNoise(whole, 3, RandomKey(1), 0);
  const at::Tensor part = There(at::empty({3001}));
  FillWithNoise(part, 3, RandomKey(1), 512, kDevice);
  EXPECT_TRUE(part.cpu().equal(whole.narrow(0, 512, 3001)));
  const at::Tensor x = whole.to(at::kDouble) / 3;
  const at::Tensor quantiles = (at::arange(x.numel(), at::kDouble) + 0.5) / x.numel();
  EXPECT_LT((at::special_ndtr(std::get<0>(x.sort())) - quantiles).abs().max().item<double>(), 4e-3);
  for (const int lag : {1, 2}) EXPECT_NEAR((x * x.roll(lag)).mean().item<double>(), 0, 8e-3);
}

TEST_P(DeviceCode, ManyGradientsAreAddedWithTheCpusBits) {
  for (const float last : {1.0F, NAN, 0x1p19F}) {
    std::vector<Contribution> here;
    std::vector<Contribution> there;
    for (int i = 0; i < 250; ++i) {
      const int64_t size = 1 + i * i % 2500;
      const at::Tensor gradient = at::randn({size}) * at::logspace(-15, 3, size);
      if (i == 249) gradient[-1] = last;
      here.push_back({gradient, at::full({size}, i, at::kLong), i % 3 == 0});
      there.push_back({There(gradient), There(here[i].sums), here[i].overwrite});
    }
    const at::Tensor overflow = There(at::zeros({}, at::kLong));
    AddAsIntegers(there, 8, 8, overflow, kDevice);
    AddAsIntegers(here, 8, 8, at::zeros({}, at::kLong));
    for (size_t i = 0; i < here.size(); ++i)
      EXPECT_TRUE(there[i].sums.cpu().equal(here[i].sums)) << i;
    EXPECT_EQ(overflow.item<int64_t>(), last == 1 ? 0 : 1);
  }
}

TEST_P(DeviceCode, NormAndUpdateHaveTheCpusBits) {
  const AdamWFactors factors{0x1p-44, 0.9F, 0.98F, 0.1F, 0.02F, 1e-8F, 0.999F, 0.01F, 1.5F};
  for (const at::ScalarType type : {at::kLong, at::kFloat}) {
    const at::Tensor sums = (at::randn({70 * kBlockSize}) * 0x1p44).to(type);
    EXPECT_TRUE(BlockSquares(There(sums), kDevice).cpu().equal(BlockSquares(sums)));
    const at::Tensor decays = at::rand({70}).lt(0.5);
    const at::Tensor here = at::rand({3, sums.numel()});
    const at::Tensor there = There(here);
    AdamWUpdate(sums, factors, decays, here[0], here[1], here[2]);
    AdamWUpdate(There(sums), factors, There(decays), there[0], there[1], there[2], kDevice);
    EXPECT_TRUE(there.cpu().equal(here));
  }
}

TEST_P(DeviceCode, AnOrderedSumHasTheCpusBitsAndIgnoresZerosAtItsEnd) {
  for (const int64_t size : {1, 33, 1024, 250'001}) {
    const at::Tensor values = at::rand({size}, at::kDouble);
    const at::Tensor sum = OrderedSum(There(values), kDevice).cpu();
    EXPECT_TRUE(sum.allclose(values.sum(), 1e-13));
    EXPECT_TRUE(sum.equal(OrderedSum(at::pad(values, {0, 1'000'000}))));
  }
}

TEST_P(DeviceCode, CtcMatchesLibTorchsAndRepeats) {
  std::vector<int> long_target(140);
  for (size_t i = 0; i < long_target.size(); ++i) long_target[i] = 1 + RandomKey(i).bits() % 5;
  const std::vector<std::vector<int>> targets{{1, 1}, {}, {3}, {2, 5, 2, 2, 4}, long_target};
  const std::vector<int64_t> frames{3, 2, 1, 40, 300};
  const at::Tensor logits = at::randn({5, 300, 6}).requires_grad_();
  const auto run = [&](const at::Tensor& input, Path path) {
    const at::Tensor losses = CtcLosses(input.log_softmax(2), frames, targets, 0, path);
    const at::Tensor loss = (losses * at::tensor({0.5, -0.5, 0.25, 0.4, 0.5}).to(losses)).sum();
    return std::pair(loss.item<double>(), torch::autograd::grad({loss}, {logits})[0]);
  };
  const auto [expected_loss, expected] = run(logits.to(at::kDouble), Path::kAten);
  const auto [loss, gradient] = run(There(logits), kDevice);
  EXPECT_NEAR(loss / expected_loss, 1, 1e-5);
  EXPECT_LT((gradient - expected).abs().max().item<double>(), 5e-4);
  EXPECT_TRUE(gradient.slice(0, 0, 4).allclose(expected.slice(0, 0, 4), 0, 3e-5));
  EXPECT_TRUE(run(There(logits), kDevice).second.equal(gradient));
  // No approximate instruction of a GPU enters the loss or its gradient.
  const at::Tensor scores = logits.detach().log_softmax(2).requires_grad_();
  const auto gradient_from = [&](const at::Tensor& input) {
    return torch::autograd::grad({CtcLosses(input, frames, targets, 0, kDevice).sum()},
                                 {scores})[0];
  };
  EXPECT_TRUE(gradient_from(There(scores)).equal(gradient_from(scores)));
  EXPECT_TRUE(std::isnan(run(There(logits * NAN), kDevice).first));
}

TEST_P(DeviceCode, TokensAreTheLikeliestOrFollowTheCumulativeSum) {
  const at::Tensor probabilities = (3 * at::randn({200, 1001})).softmax(1);
  probabilities.slice(0, 198) = NAN;
  probabilities[0][900] = probabilities[0][77] = probabilities[0][70] = 2;
  std::vector<std::optional<RandomKey>> keys(200);
  for (int row = 1; row < 200; row += 2) keys[row] = RandomKey(0).With(row);
  const std::vector<ChosenToken> chosen = ChooseTokens(There(probabilities), keys, kDevice);
  for (int row = 0; row < 198; ++row) {
    const at::Tensor sums = probabilities[row].cumsum(0, at::kDouble);
    const at::Tensor token =
        keys[row] ? sums.le(keys[row]->Uniform() * sums[-1]).sum() : probabilities[row].argmax();
    EXPECT_THAT(chosen[row],
                testing::FieldsAre(token.item<int>(), probabilities[row][token].item<float>()));
  }
  EXPECT_TRUE(chosen[198].token == -1 && chosen[199].token == -1);
}

INSTANTIATE_TEST_SUITE_P(Cpu, DeviceCode, testing::Values(at::kCPU));
INSTANTIATE_TEST_SUITE_P(Gpu, DeviceCode, testing::Values(at::kCUDA));

TEST(DeviceMath, ExpAndLogAreWithinTheirStatedErrors) {
  for (int i = -86'999; i < 88'000; ++i) {
    const float x = i * 1e-3F;
    const float power = std::exp(x);
    ASSERT_NEAR(device::Exp(x) / std::exp(double{x}), 1, 2e-7) << x;
    ASSERT_NEAR(device::Log(power), std::log(double{power}), 3e-7 * std::abs(x)) << x;
  }
  EXPECT_EQ(device::Exp(-INFINITY), 0);
  EXPECT_TRUE(std::isnan(device::Exp(NAN)) && std::isnan(device::Log(NAN)));
}

template <typename Work>
void ExpectEntryPoint() {
  const std::string argument = absl::StrCat("Run", Work::kName, "_param_0[", sizeof(Work), "]");
  EXPECT_TRUE(absl::StrContains(device::kPtx, argument)) << argument;
}

TEST(Ptx, TakesEachWorkInTheSizeThatItHasHereAndNeedsNoLibrary) {
#define LOCKSTEP_EXPECT_ENTRY_POINT(Work) ExpectEntryPoint<device::Work>();
  LOCKSTEP_FOR_EACH_WORK(LOCKSTEP_EXPECT_ENTRY_POINT)
  EXPECT_TRUE(absl::StrContains(device::kPtx, ".version 8.0"));
  for (const char* unwanted : {".extern", ".local", "fma.", ".approx", "div.full"})
    EXPECT_FALSE(absl::StrContains(device::kPtx, unwanted)) << unwanted;
}

}  // namespace
}  // namespace lockstep::kernels
