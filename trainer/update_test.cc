#include "base/status_matchers.h"
#include "trainer/loop.h"
#include "trainer/model_selection.h"
#include "trainer/toy_task.h"

namespace lockstep {
namespace {

TEST(Update, TenClippedStepsMatchLibTorchsAdamW) {
  const ToyTask::Options toy{.examples = {{.tokens = 2}, {.tokens = 3}, {}}, .dropout = 0};
  const auto solo = MakeSoloCommunicator();
  ToyTask ours(toy);
  ToyTask theirs(toy);
  for (ToyTask* task : {&ours, &theirs}) Must(InitializeTask(*task, RandomKey(1), *solo));
  const TrainOptions options{
      .plan = {.max_steps = 10},
      .adamw = {.weight_decay = 0.1},
      .schedule = {.learning_rate = 0.01, .warmup_steps = 0, .decay = Decay::kNone},
      .clip_norm = 0.5};
  Must(Train(ours, *Must(ours.Open("", Split::kTrain)), options, *solo, {}, {}));

  NamedTensors weights = ParametersOf(theirs.module());
  const auto settings = torch::optim::AdamWOptions(0.01).betas({0.9, 0.98});
  torch::optim::AdamW matrices(std::vector{weights["tied"], weights["branch"]},
                               torch::optim::AdamWOptions(settings).weight_decay(0.1));
  torch::optim::AdamW others(std::vector{weights["scale_weight"]},
                             torch::optim::AdamWOptions(settings).weight_decay(0));
  for (int step = 0; step < 10; ++step) {
    theirs.module().zero_grad();
    const std::vector<LossSum> sums = theirs.Forward(std::vector<int64_t>{0, 1, 2}, {});
    (sums[0].sum / 6 + 0.5 * sums[1].sum / 3).backward();
    EXPECT_GT(torch::nn::utils::clip_grad_norm_(
                  {weights["tied"], weights["branch"], weights["scale_weight"]}, 0.5),
              0.5);
    matrices.step();
    others.step();
  }
  for (const char* name : {"tied", "branch", "scale_weight", "frozen"}) {
    EXPECT_TRUE(ParametersOf(ours.module())[name].allclose(weights[name], 0, 1e-5)) << name;
  }
}

TEST(Schedule, WarmsUpAndDecays) {
  const auto rate = [](Decay decay, int64_t update, double done) {
    return Schedule{2, 100, decay}.Rate(update, done);
  };
  EXPECT_DOUBLE_EQ(rate(Decay::kNone, 25, 0.5), 0.5);
  EXPECT_DOUBLE_EQ(rate(Decay::kInverseSqrt, 400, 0.5), 1);
  EXPECT_DOUBLE_EQ(rate(Decay::kLinear, 400, 0.75), 0.5);
  EXPECT_DOUBLE_EQ(rate(Decay::kCosine, 400, 1.0 / 3), 1.5);
}

TEST(Interval, CountsStepsOrEpochs) {
  const Interval epochs = Must(Interval::Parse("2epoch"));
  EXPECT_TRUE(epochs.IsDue({.step = 7, .epoch = 4, .ends_epoch = true}));
  EXPECT_FALSE(epochs.IsDue({.step = 8, .epoch = 3, .ends_epoch = true}));
  EXPECT_TRUE(Must(Interval::Parse("4")).IsDue({.step = 8, .epoch = 3}));
  EXPECT_TRUE(Must(Interval::Parse("4")).IsDue({.step = 9, .ends_run = true}));
  EXPECT_THAT(Interval::Parse("30m"), FailsWith("500 or 1epoch"));
}

}  // namespace
}  // namespace lockstep
