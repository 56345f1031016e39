// Each instruction set of this processor against scalar code, bit for bit.
#include "kernels/simd/simd.h"

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <array>
#include <cmath>
#include <vector>

#include "base/random.h"

namespace lockstep::simd {
namespace {

class SimdTest : public testing::TestWithParam<int64_t> {
  void SetUp() override { hwy::SetSupportedTargetsForTest(GetParam()); }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }
};

INSTANTIATE_TEST_SUITE_P(Targets, SimdTest, testing::ValuesIn(hwy::SupportedAndGeneratedTargets()),
                         [](const auto& test) { return hwy::TargetName(test.param); });

// Of both signs and many magnitudes.
std::vector<float> Values(int64_t size, uint64_t seed) {
  std::vector<float> values(size);
  for (int64_t i = 0; i < size; ++i) {
    const RandomKey key = RandomKey(seed).With(i);
    values[i] = std::ldexp(key.Uniform() - 0.5, 10 - key.With("exponent").Below(60));
  }
  return values;
}

TEST_P(SimdTest, Dropout) {
  const DropoutMask mask{.key = RandomKey(1).bits(), .threshold = 1 << 22, .scale = 1.25F};
  for (int size = 0; size < 70; ++size) {
    const std::vector<float> x = Values(size + 1, 1);
    const std::vector<float> residual = Values(size, 2);
    std::vector<float> out(size + 1, 7);
    std::vector<float> expected = out;
    for (int i = 0; i < size; ++i) {
      uint32_t hash = i * kHashMultipliers[0] + static_cast<uint32_t>(mask.key);
      hash = (hash ^ hash >> 16) * kHashMultipliers[1] ^ mask.key >> 32;
      hash = (hash ^ hash >> 15) * kHashMultipliers[2];
      expected[i] = (hash >> 8 < mask.threshold ? 0 : x[i + 1] * mask.scale) + residual[i];
    }
    Dropout(x.data() + 1, residual.data(), size, mask, out.data());
    EXPECT_EQ(out, expected);
  }
}

TEST_P(SimdTest, AddAsIntegers) {
  for (int size = 0; size < 200; ++size) {
    const std::vector<float> x = Values(size, size);
    std::vector<int64_t> sums(size + 1, 5);
    std::vector<int64_t> expected = sums;
    for (int i = 0; i < size; ++i) expected[i] += std::llrint(x[i] * 0x1p44);
    EXPECT_TRUE(AddAsIntegers(x.data(), size, 0x1p44F, 0x1p60F, false, sums.data()));
    EXPECT_EQ(sums, expected);
  }
}

TEST_P(SimdTest, RoundsTiesToEvenAndFlagsWhatDoesNotFit) {
  for (const float bad : {NAN, INFINITY, -INFINITY, 100.0F, -100.0F}) {
    const std::array<float, 7> x{0.5, 1.5, 2.5, -0.5, -1.5, 99, bad};
    std::array<int64_t, 7> sums{9, 9, 9, 9, 9, 9, 9};
    EXPECT_FALSE(AddAsIntegers(x.data(), 7, 1, 100, true, sums.data()));
    EXPECT_EQ(sums, (std::array<int64_t, 7>{0, 2, 2, 0, -2, 99, 0}));
  }
}

template <typename Sum>
void CheckNormAndUpdate() {
  constexpr int64_t kBlocks = 3;
  constexpr int64_t kSize = kBlocks * kBlockSize;
  std::vector<Sum> sums;
  for (const float value : Values(kSize, 1)) sums.push_back(static_cast<Sum>(value * 0x1p52) + 1);

  std::array<double, kBlocks> squares;
  BlockSquares(sums.data(), kBlocks, squares.data());
  for (int block = 0; block < kBlocks; ++block) {
    std::array<double, kPartialSums> partial{};
    for (int i = 0; i < kBlockSize; ++i) {
      const double value = sums[block * kBlockSize + i];
      partial[i % kPartialSums] += value * value;
    }
    double expected = 0;
    for (const double sum : partial) expected += sum;
    EXPECT_EQ(squares[block], expected);
  }

  const AdamWFactors f{0x1.3p-52, 0.9F, 0.98F, 0.1F, 0.02F, 1e-8F, 0.999F, 0.01F, 1.5F};
  std::array state{Values(kSize, 2), Values(kSize, 3), std::vector<float>(kSize, 1e-9F)};
  std::array<bool, kBlocks> decays{};
  decays[1] = true;
  auto expected = state;
  auto& [w, m, v] = expected;
  for (int i = 0; i < kSize; ++i) {
    const auto g = static_cast<float>(static_cast<double>(sums[i]) * f.gradient_scale);
    m[i] = m[i] * f.beta1 + g * f.one_minus_beta1;
    v[i] = v[i] * f.beta2 + g * g * f.one_minus_beta2;
    w[i] = w[i] * (decays[i / kBlockSize] ? f.decay : 1) -
           m[i] / (std::sqrt(v[i]) * f.inverse_root_correction + f.epsilon) * f.step_size;
  }
  AdamW(sums.data(), kBlocks, f, decays.data(), state[0].data(), state[1].data(), state[2].data());
  EXPECT_EQ(state, expected);
}

TEST_P(SimdTest, NormAndUpdateFromIntegers) { CheckNormAndUpdate<int64_t>(); }
TEST_P(SimdTest, NormAndUpdateFromFloats) { CheckNormAndUpdate<float>(); }

TEST_P(SimdTest, Depthwise) {
  constexpr int kFrames = 6;
  constexpr int kChannels = 21;
  const ConvolutionShape shape{.frames = kFrames, .channels = kChannels, .taps = 5};
  const std::vector<float> x = Values(kFrames * kChannels, 1);
  const std::vector<float> gradient = Values(std::ssize(x), 2);
  const std::vector<float> taps = Values(5 * kChannels, 3);
  std::array actual{std::vector<float>(x.size()), std::vector<float>(taps.size())};
  auto expected = actual;
  for (int i = 0; i < std::ssize(x); ++i) {
    for (int tap = 0; tap < 5; ++tap) {
      const int frame = i / kChannels + tap - 2;
      if (frame < 0 || frame >= kFrames) continue;
      const float input = x[i + (tap - 2) * kChannels];
      expected[0][i] += input * taps[tap * kChannels + i % kChannels];
      expected[1][tap * kChannels + i % kChannels] += input * gradient[i];
    }
  }
  Depthwise(x.data(), taps.data(), shape, actual[0].data());
  AddDepthwiseTapGradients(x.data(), gradient.data(), shape, actual[1].data());
  EXPECT_EQ(actual, expected);
}

// It has no multiplication, so it is the same even without FMA.
TEST_P(SimdTest, ASumHasSixteenPartsAtAnyWidth) {
  for (int size = 0; size < 100; ++size) {
    const std::vector<float> x = Values(size, size);
    std::array<float, 16> parts{};
    for (int i = 0; i < size; ++i) parts[i % 16] += x[i];
    for (int half = 8; half > 0; half /= 2) {
      for (int i = 0; i < half; ++i) parts[i] += parts[i + half];
    }
    EXPECT_EQ(Sum(x.data(), size), parts[0]) << size;
  }
}

TEST_P(SimdTest, Log) {
  std::vector<float> x = Values(5000, 1);
  for (float& value : x) value = std::abs(value);
  std::vector<float> logarithms(x.size());
  Log(x.data(), std::ssize(x), logarithms.data());
  for (size_t i = 0; i < x.size(); ++i)
    EXPECT_NEAR(logarithms[i] / std::log(double{x[i]}), 1, 3e-7) << x[i];
}

}  // namespace
}  // namespace lockstep::simd
