#include <torch/nn/utils/clip_grad.h>
#include <torch/nn/utils/convert_parameters.h>
#include <torch/optim/adamw.h>

#include "base/testing/status_matchers.h"
#include "eval/replicas.h"
#include "trainer/optim/updater.h"
#include "trainer/step/interval.h"
#include "trainer/step/step_runner.h"
#include "trainer/store/freeze.h"
#include "trainer/store/replicated_store.h"
#include "trainer/tests/toy_task.h"

namespace lockstep {
namespace {

// The problem of tools/fixtures/make_update_fixture.py.
struct Problem : torch::nn::Module {
  explicit Problem(const std::vector<std::vector<int64_t>>& shapes = {{3, 4}, {2, 3, 2}, {5}}) {
    for (const std::vector<int64_t>& shape : shapes) {
      register_parameter(absl::StrCat("w", parameters().size()),
                         at::arange(c10::multiply_integers(shape)).sin().view(shape));
    }
    store = MakeReplicatedStore(*this, *solo, {});
    flat = &store->parameters();
  }

  void Step(Updater& updater, int step, double size) {
    const GradientSum gradient{at::zeros_like(flat->weights), 1};
    for (const FlatParameters::Entry& entry : flat->entries)
      entry.In(gradient.values).copy_((3 * entry.In(flat->weights) + step).cos() * 3 * size);
    const double norm = Must(store->SquaredNorm(gradient)).sqrt().item<double>();
    Must(updater.Update(gradient, norm, (step - 1) / 10.0, RandomKey(step)));
  }

  at::Tensor Weights() const {
    return torch::nn::utils::parameters_to_vector(parameters()).detach();
  }

  std::unique_ptr<Communicator> solo = MakeSoloCommunicator();
  std::unique_ptr<ParameterStore> store;
  const FlatParameters* flat;
};

TEST(Update, TenStepsOfEachOptimizerAndScheduleMatchPyTorch) {
  const Json expected = Must(ReadJsonObject("trainer/testdata/updates.json"));
  // Since the best of the dev losses 5, 4, 4.5, 4.2, 4.1, 4.3, 3, 3.5, 3.5, 2.
  constexpr int kStaleEvaluations[] = {0, 0, 1, 2, 3, 4, 0, 1, 2, 0};
  double worst = 0;
  for (const auto& [optimizer, kind] : {std::pair{"adamw", OptimizerKind::kAdamW},
                                        {"adafactor", OptimizerKind::kAdafactor},
                                        {"sgd", OptimizerKind::kSgd}}) {
    for (const auto& [schedule, decay] : {std::pair{"constant", Decay::kNone},
                                          {"inverse_sqrt", Decay::kInverseSqrt},
                                          {"linear", Decay::kLinear},
                                          {"cosine", Decay::kCosine},
                                          {"plateau", Decay::kPlateau}}) {
      Problem problem;
      Updater updater(*problem.store, {.optimizer = {.kind = kind, .weight_decay = 0.1},
                                       .schedule = {.learning_rate = 0.05,
                                                    .warmup_steps = 3,
                                                    .decay = decay,
                                                    .plateau_patience = 1},
                                       .clip_norm = 3});
      for (int step = 1; step <= 10; ++step) {
        problem.Step(updater, step, step / 20.0);
        updater.AfterEvaluation(kStaleEvaluations[step - 1]);
      }
      const std::string name = absl::StrCat(optimizer, " ", schedule);
      const auto error =
          (problem.Weights() - at::tensor(expected.at(name).get<std::vector<float>>()))
              .abs()
              .max()
              .item<double>();
      EXPECT_LT(error, 1e-5) << name;
      worst = std::max(worst, error);
    }
  }
  std::cout << "The largest difference is " << worst << "\n";
}

TEST(Update, TenClippedStepsMatchLibTorchsAdamW) {
  const ToyTask::Options toy{.examples = {{.tokens = 2}, {.tokens = 3}, {}}, .dropout = 0};
  const auto solo = MakeSoloCommunicator();
  ToyTask ours(toy);
  ToyTask theirs(toy);
  for (ToyTask* task : {&ours, &theirs}) Must(InitializeTask(*task, RandomKey(1), *solo));
  const StepOptions options{
      .plan = {.max_steps = 10},
      .update = {.optimizer = {.weight_decay = 0.1},
                 .schedule = {.learning_rate = 0.01, .warmup_steps = 0, .decay = Decay::kNone},
                 .clip_norm = 0.5}};
  TrainingData data = Must(TrainingData::Open(ours, ""));
  StepSource source(data, options.plan, *solo);
  const auto store = MakeReplicatedStore(ours.module(), *solo, {});
  StepRunner runner(ours, *store, *solo, options);
  while (const std::optional<Step> step = Must(source.Next()))
    Must(runner.Run(*step, [] { return Votes(); }));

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

UpdateOptions PlainSgd() {
  return {.optimizer = {.kind = OptimizerKind::kSgd, .weight_decay = 0, .momentum = 0},
          .schedule = {.learning_rate = 1, .warmup_steps = 0, .decay = Decay::kNone}};
}

TEST(Update, NoiseHasItsAnnealedVariance) {
  Problem problem({{200, 200}});
  UpdateOptions options = PlainSgd();
  options.gradient_noise = 0.3;
  Updater updater(*problem.store, options);
  for (int step = 1; step <= 4; ++step) {
    const at::Tensor before = problem.Weights();
    problem.Step(updater, step, 0);
    EXPECT_NEAR((problem.Weights() - before).square().mean().item<double>(),
                0.3 / std::pow(step, 0.55), 0.008);
  }
}

TEST(Update, TheMovingAverageIsWhatTheModelShows) {
  Problem problem;
  UpdateOptions options = PlainSgd();
  options.ema_decay = 0.25;
  Updater updater(*problem.store, options);
  at::Tensor average = problem.Weights();
  for (int step = 1; const double decay : {2.0 / 11, 0.25, 0.25}) {
    problem.Step(updater, step++, 0.1);
    average = decay * average + (1 - decay) * problem.Weights();
  }
  const at::Tensor trained = problem.Weights();
  Must(updater.WithModelWeights([&] {
    EXPECT_TRUE(problem.Weights().allclose(average, 0, 1e-6));
    return absl::OkStatus();
  }));
  EXPECT_TRUE(problem.Weights().equal(trained));
  EXPECT_FALSE(trained.allclose(average, 0, 1e-3));
}

TEST(Freeze, TakesModulesAndWildcards) {
  const auto trainable = [](std::vector<std::string> patterns) -> absl::StatusOr<std::string> {
    torch::nn::Module module;
    for (const char* name : {"a", "ab", "c"}) AddLayer<LayerNorm>(module, name, 2);
    RETURN_IF_ERROR(Freeze(module, patterns));
    std::string names;
    for (const auto flat = FlatParameters::Whole(module); const auto& entry : flat.entries)
      names += entry.name + " ";
    return names;
  };
  EXPECT_EQ(Must(trainable({"a", "*.bias"})), "c.weight ab.weight ");
  EXPECT_THAT(trainable({"b"}),
              FailsWith("'b' matches no parameter; their names are like a.weight"));
  EXPECT_THAT(trainable({"a*", "c"}), FailsWith("nothing to train"));
}

TEST(Schedule, WarmsUpAndDecays) {
  const auto rate = [](Decay decay, int64_t update, double done) {
    return Schedule{.learning_rate = 2, .warmup_steps = 100, .decay = decay}.Rate(update, done,
                                                                                  /*plateaus=*/0);
  };
  EXPECT_DOUBLE_EQ(rate(Decay::kNone, 25, 0.5), 0.5);
  EXPECT_DOUBLE_EQ(rate(Decay::kInverseSqrt, 400, 0.5), 1);
  EXPECT_DOUBLE_EQ(rate(Decay::kLinear, 400, 0.75), 0.5);
  EXPECT_DOUBLE_EQ(rate(Decay::kCosine, 400, 1.0 / 3), 1.5);
}

TEST(Interval, CountsStepsEpochsOrTime) {
  const Interval interval = Must(Interval::Parse("2epoch,5,1h30m"));
  EXPECT_TRUE(interval.IsDue({.step = 7, .epoch = 4, .ends_epoch = true}));
  EXPECT_FALSE(interval.IsDue({.step = 8, .epoch = 3, .ends_epoch = true}));
  EXPECT_TRUE(interval.IsDue({.step = 10, .epoch = 3}));
  EXPECT_EQ(interval.seconds, 5400);
  for (const char* bad : {"", "0", "-5", "5,6", "1day", "0.5epoch"})
    EXPECT_THAT(Interval::Parse(bad), FailsWith("such as 500")) << bad;
}

}  // namespace
}  // namespace lockstep
