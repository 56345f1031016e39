#include "models/asr/conformer/conformer.h"

#include <gmock/gmock.h>

#include "models/io/model_folder.h"
#include "models/objectives/ctc.h"

namespace lockstep {
namespace {

using Lengths = std::vector<int64_t>;
using Targets = std::vector<std::vector<int>>;

class ConformerTest : public testing::Test {
 protected:
  ConformerTest() {
    at::manual_seed(1);
    InitializeParameters(root, RandomKey(1));
    // The norms' biases start at 0, which would hide padding that is not masked.
    for (const at::Tensor& parameter : root.parameters())
      parameter.data().add_(at::randn_like(parameter), 0.05);
    features = at::randn({2, 1000, 80});
  }

  torch::nn::Module root;
  Conformer model{root, {2, 32, 2, 64, 15, 8, 2}, 80, 5};
  at::Tensor features;
};

TEST_F(ConformerTest, AClipGivesTheSameLogitsAloneAndBesideALongOne) {
  for (const int64_t frames : {7, 98, 99, 100, 101}) {
    const at::Tensor alone =
        model(features.slice(0, 0, 1).slice(1, 0, frames), Lengths{frames}).logits;
    const at::Tensor beside = model(features, Lengths{frames, 1000}).logits;
    ASSERT_EQ(alone.size(1), SubsampledLength(frames));
    EXPECT_TRUE(alone[0].allclose(beside[0].slice(0, 0, alone.size(1)), 0, 1e-4)) << frames;
  }
}

TEST_F(ConformerTest, TheDecoderGivesTheSameLogitsStepByStep) {
  const auto decoder = model(features.slice(1, 0, 39), Lengths{39, 19}).decoder;
  const at::Tensor whole = decoder->Logits(Targets{{1, 2, 0}, {3, 4, 0}, {2, 0}}, Lengths{2, 1});
  const std::unique_ptr<StepDecoder> steps = decoder->StartDecoding();
  const auto step = [&](const Lengths& parents, const Lengths& tokens, const Lengths& rows) {
    return steps->Next(parents, tokens).allclose(whole.index({at::tensor(rows)}), 0, 1e-5);
  };
  EXPECT_TRUE(step({0, 1}, {0, 0}, {0, 6}));
  EXPECT_TRUE(step({0, 0, 1}, {3, 1, 2}, {4, 1, 7}));
  EXPECT_TRUE(step({1, 0}, {2, 4}, {2, 5}));
}

TEST_F(ConformerTest, DropoutFollowsItsKey) {
  const auto logits = [&](int seed) {
    return model(features, Lengths{1000, 1000}, 0.1, RandomKey(seed)).logits;
  };
  EXPECT_TRUE(logits(1).equal(logits(1)));
  EXPECT_FALSE(logits(1).equal(logits(2)));
}

int64_t Parameters(const ConformerConfig& config, int64_t tokens) {
  torch::nn::Module root;
  const Conformer layers(root, config, 80, tokens);
  return CountParameters(root).trained;
}

TEST(Presets, HaveTheirStatedSizes) {
  EXPECT_NEAR(Parameters(kConformerTiny, 30), 2e6, 0.1e6);
  EXPECT_NEAR(Parameters(kConformerBase, 5000), 34e6, 0.5e6);
  ConformerConfig joint = kConformerBase;
  joint.decoder_blocks = 6;
  EXPECT_NEAR(Parameters(joint, 5000), 46e6, 0.5e6);
}

LossSum CtcLoss(const at::Tensor& logits, const Lengths& frames, const Targets& tokens) {
  std::vector<Target> targets(frames.size());
  for (size_t i = 0; i < frames.size(); ++i) targets[i] = {tokens[i], frames[i]};
  return Objectives{{Ctc(1, 0)}}.Sums({logits}, targets)[0];
}

TEST(Ctc, UniformCasesOnPaper) {
  // One path of probability 3^-3, and one of 3^-2.
  EXPECT_NEAR(CtcLoss(at::zeros({1, 3, 3}), Lengths{3}, Targets{{1, 1}}).sum.item<double>(), 3.2958,
              1e-4);
  EXPECT_NEAR(CtcLoss(at::zeros({1, 2, 3}), Lengths{2}, Targets{{}}).sum.item<double>(), 2.1972,
              1e-4);
}

TEST(Ctc, ATargetThatCannotFitLeavesSumAndCount) {
  const at::Tensor logits = at::zeros({2, 3, 3}).requires_grad_();
  const LossSum loss = CtcLoss(logits, Lengths{2, 3}, Targets{{1, 1}, {1, 1}});
  EXPECT_EQ(loss.count, 1);
  EXPECT_NEAR(loss.sum.item<double>(), 3.2958, 1e-4);
  loss.sum.backward();
  EXPECT_EQ(logits.grad()[0].norm().item<double>(), 0);
  EXPECT_TRUE(logits.grad().isfinite().all().item<bool>());
  EXPECT_EQ(CtcLoss(logits, Lengths{2, 2}, Targets{{1, 1}, {1, 1}}).count, 0);
}

TEST(Ctc, RunsInFp32) {
  const at::Tensor sum =
      CtcLoss(at::zeros({1, 3, 3}, at::kBFloat16), Lengths{3}, Targets{{1, 1}}).sum;
  EXPECT_NEAR(sum.item<double>(), 3.2958, 1e-4);
}

}  // namespace
}  // namespace lockstep
