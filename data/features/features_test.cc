#include <gmock/gmock.h>
#include <hwy/targets.h>

#include <numbers>
#include <set>

#include "data/audio/speed_change.h"
#include "data/audio/test_audio.h"
#include "data/features/augmentation.h"
#include "data/features/filter_bank.h"
#include "data/features/normalization.h"

namespace lockstep {
namespace {

TEST(FilterBank, MatchesTorchaudio) {
  std::vector<float> samples(800);
  for (int i = 0; i < 800; ++i) samples[i] = (i * i * 37 % 2001 - 900) / 32768.0F;
  const Features features = FilterBank(samples);
  ASSERT_EQ(features.size(), 3);
  // torchaudio.compliance.kaldi.fbank(samples * 32768, num_mel_bins=80)[2, 1::13], version 2.10.
  const std::array expected{11.0347, 14.6653, 16.1300, 18.3626, 19.6367, 20.2095, 20.8512};
  for (size_t i = 0; i < expected.size(); ++i)
    EXPECT_NEAR(features[2][1 + 13 * i], expected[i], 1e-3);
}

TEST(FilterBank, AFrameIsTheSameAloneAndInAClipOnEachInstructionSet) {
  const std::vector<float> samples = Noise(kFrameLength + 26 * kFrameShift);
  const Features usual = FilterBank(samples);
  for (const int64_t target : {HWY_SSE2, HWY_AVX2, HWY_AVX3}) {
    if ((hwy::SupportedTargets() & target) == 0) continue;
    hwy::SetSupportedTargetsForTest(target);
    const Features all = FilterBank(samples);
    for (size_t i = 0; i < all.size(); ++i) {
      EXPECT_EQ(FilterBank(std::span(samples).subspan(i * kFrameShift, kFrameLength)).at(0),
                all[i]);
      EXPECT_THAT(all[i], testing::Pointwise(testing::FloatNear(1e-3), usual[i]));
    }
    hwy::SetSupportedTargetsForTest(0);
  }
}

// `frequency` is a share of the highest that the samples can hold.
std::vector<float> Sine(double frequency, int64_t size, double amplitude = 1) {
  std::vector<float> samples(size);
  for (int64_t i = 0; i < size; ++i)
    samples[i] = amplitude * std::sin(std::numbers::pi * frequency * i);
  return samples;
}

TEST(ChangeSpeed, MovesATonesPitchOrRemovesIt) {
  for (int twentieths = 10; twentieths <= 40; ++twentieths) {
    const double speed = twentieths / 20.0;
    const int64_t size = std::llround(1001 / speed);
    for (const double share : {0.01, 0.5, 0.87, 1.04}) {
      const double frequency = share / std::max(speed, 1.0);
      if (frequency >= 1) continue;
      const std::vector<float> changed = ChangeSpeed(Sine(frequency, 1001), speed, size).value();
      const std::vector<float> expected = Sine(frequency * speed, size, share < 1 ? 1 : 0);
      ASSERT_EQ(changed.size(), size);
      // A tone that starts or stops at once has other frequencies there.
      for (int64_t i = 70; i < size - 70; ++i)
        ASSERT_NEAR(changed[i], expected[i], share < 1 ? 1e-3 : 3e-4) << speed << " " << share;
    }
  }
  EXPECT_FALSE(ChangeSpeed(Sine(0.5, 100), 0.97, 103));
}

TEST(FilterBank, SilenceIsFiniteAndAPartFrameIsNone) {
  EXPECT_THAT(FilterBank(std::vector<float>(400)).at(0),
              testing::Each(testing::FloatNear(-15.9424, 1e-4)));
  EXPECT_TRUE(FilterBank(std::vector<float>(399)).empty());
}

TEST(Normalization, GivesMeanZeroAndVarianceOne) {
  Features features = FilterBank(Noise(16'000));
  FeatureSums before;
  before.Add(features);
  before.ToNormalization().Apply(features);
  FeatureSums after;
  after.Add(features);
  EXPECT_THAT(after.values, testing::Each(testing::DoubleNear(0, 1e-2)));
  EXPECT_THAT(after.squares, testing::Each(testing::DoubleNear(after.frames, 1e-2)));
}

TEST(Augmentation, FollowsItsKeyAndKeepsItsLimits) {
  const AugmentationOptions options;
  FeatureFrame ones;
  ones.fill(1);
  std::set<Features> distinct;
  std::set<double> speeds;
  for (int seed = 0; seed < 100; ++seed) {
    Features features(50, ones);
    Features again = features;
    MaskFeatures(options, RandomKey(seed), features);
    MaskFeatures(options, RandomKey(seed), again);
    EXPECT_EQ(features, again);
    EXPECT_LE(std::ranges::count(features, FeatureFrame{}), 2 * 5);
    EXPECT_LE(std::ranges::count(std::ranges::max(features), 0), 2 * options.frequency_mask_bins);
    distinct.insert(features);
    speeds.insert(DrawSpeed({{0.9, 1.0, 1.1}}, RandomKey(seed)));
  }
  EXPECT_EQ(distinct.size(), 100);
  EXPECT_THAT(speeds, testing::ElementsAre(0.9, 1, 1.1));
}

}  // namespace
}  // namespace lockstep
