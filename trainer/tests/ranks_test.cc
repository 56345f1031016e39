// Nothing may depend on the number of ranks. The ranks are real processes.
#include "base/machine.h"
#include "comm/on_ranks.h"
#include "eval/evaluator.h"
#include "eval/replicas.h"
#include "kernels/runtime/lazy_tensor.h"
#include "trainer/step/step_runner.h"
#include "trainer/store/replicated_store.h"
#include "trainer/tests/toy_task.h"

namespace lockstep {
namespace {

constexpr double kByte = 1.0 / (1 << 20);  // In MiB.

using testing::Each;

uint64_t Hash(const at::Tensor& tensor) {
  const kernels::Presence values({&tensor, 1});
  return RandomKey(0)
      .With({static_cast<const char*>(tensor.const_data_ptr()), tensor.nbytes()})
      .bits();
}

class CountingCommunicator final : public Communicator {
 public:
  explicit CountingCommunicator(Communicator& inner) : inner_(inner) {}

  int rank() const override { return inner_.rank(); }
  int size() const override { return inner_.size(); }
  at::Device device() const override { return inner_.device(); }
  std::string_view backend() const override { return inner_.backend(); }
  at::Tensor Allocate(int64_t size, at::ScalarType type) override {
    return buffer_ = inner_.Allocate(size, type);
  }
  void Abort() override { inner_.Abort(); }

  size_t gradient_bytes = 0;

 private:
  std::unique_ptr<Collective> Begin(const Operation& operation, const at::Tensor& values) override {
    if (operation.Reduces() && values.is_alias_of(buffer_)) gradient_bytes += values.nbytes();
    return inner_.Start(operation, values);
  }

  at::Tensor buffer_;  // The sums are allocated last.
  Communicator& inner_;
};

Json Describe(const StepResult& result, Task& task, StepRunner& runner) {
  Json step = result.losses.ToJson();
  step.update({{"norm", result.gradient_norm},
               {"scale", result.loss_scale},
               {"skipped", result.skipped},
               {"suspects", result.suspects}});
  for (const auto& [name, tensor] : ParametersOf(task.module()))
    step["weights"][name] = Hash(tensor);
  Must(runner.updater().WithTensors([&](const NamedTensors& tensors) {
    for (const auto& [name, tensor] : tensors) step["optimizer"][name] = Hash(tensor);
    return absl::OkStatus();
  }));
  return step;
}

std::vector<Json> TrainOn(int ranks, const ToyTask::Options& toy, const StepOptions& options,
                          int64_t slices = 1, const std::string& backend = "auto") {
  const auto train = [&](Communicator& communicator) {
    ToyTask task(toy);
    CountingCommunicator counting(communicator);
    const auto store = Must(InitializeStore(
        task, RandomKey(1), options.store.shards_model ? communicator : counting, options.store));
    TrainingData data = Must(TrainingData::Open(task, "", slices));
    StepSource source(data, options.plan, communicator, /*loader_threads=*/ranks);
    StepRunner runner(task, *store, communicator, options);
    Json steps;
    absl::Status status;
    while (status.ok() && !runner.position().ends_run) {
      const StepResult result = Must(runner.Run(*Must(source.Next()), [] { return Votes(); }));
      EXPECT_EQ(ToyTask::live_datasets, 1);
      steps.push_back(Describe(result, task, runner));
      status = runner.CheckSkips(result);
    }
    return Json{{"steps", steps},
                {"seen", task.seen},
                {"bytes", counting.gradient_bytes},
                {"error", status.message()}};
  };
  return OnRanks(ranks, train, backend);
}

TEST(Ranks, EachTermIsDividedByItsCountOverTheWholeStep) {
  const ToyTask::Options toy{
      .examples = {{.tokens = 1, .token_loss = 4}, {.tokens = 9, .token_loss = 1}},
      .fit_weight = 0};
  for (const int ranks : {1, 2, 3}) {
    const Json step = TrainOn(ranks, toy, {.plan = {.max_steps = 1}})[0]["steps"][0];
    EXPECT_EQ(step["loss"], 1.3);
    EXPECT_NEAR(step["norm"].get<double>(), 1.3, 1e-6);
  }
}

TEST(Ranks, AllReplicasHaveTheSameBitsAfterEveryStep) {
  // One example takes the branch, so most steps drop it on all ranks, and the rest on all but one.
  StepOptions options{.plan = {.micro_batches = 5, .max_epochs = 3},
                      .update = {.schedule = {.warmup_steps = 2},
                                 .clip_norm = 1,
                                 .gradient_noise = 0.01,
                                 .ema_decay = 0.9}};
  const Json alone = TrainOn(1, VariedToy(30), options)[0]["steps"];
  EXPECT_NE(alone.front()["weights"]["tied"], alone.back()["weights"]["tied"]);
  EXPECT_EQ(alone.front()["weights"]["frozen"], alone.back()["weights"]["frozen"]);
  for (const Json& step : alone) EXPECT_EQ(step["skipped"], false);
  for (const auto& [ranks, bucket_bytes] : {std::pair{2, 1}, {3, 5000}, {6, 0}}) {
    options.store.bucket_mb = bucket_bytes * kByte;
    for (const Json& replica : TrainOn(ranks, VariedToy(30), options))
      EXPECT_EQ(replica["steps"], alone) << ranks;
  }
}

TEST(Ranks, BackendsBucketsAndShardsChangeNoBit) {
  ToyTask::Options toy = VariedToy(20);
  toy.examples[5].token_loss = NAN;
  for (const OptimizerKind kind : {OptimizerKind::kAdamW, OptimizerKind::kSgd}) {
    StepOptions options{
        .plan = {.micro_batches = 5, .max_epochs = 2},
        .update = {.optimizer = {kind}, .clip_norm = 1, .gradient_noise = 0.01, .ema_decay = 0.9}};
    const Json alone = TrainOn(1, toy, options)[0]["steps"];
    constexpr int64_t kBucketBytes[] = {0, 1, 13000};
    int turn = 0;
    for (const int ranks : {1, 2, 3, 8}) {
      for (const auto& [backend, shards] :
           {std::pair{"shm", true}, {"gloo", true}, {"shm", false}, {"gloo", false}}) {
        options.store = {.bucket_mb = kBucketBytes[turn++ % 3] * kByte, .shards_optimizer = shards};
        for (const Json& replica : TrainOn(ranks, toy, options, 1, backend))
          EXPECT_EQ(replica["steps"], alone) << ranks << " " << backend << " " << shards;
      }
    }
  }
}

TEST(Ranks, AShardedModelChangesNoBit) {
  ToyTask::Options toy = VariedToy(20);
  toy.examples[5].token_loss = NAN;
  toy.examples[11].token_loss = 1e9;
  for (const OptimizerKind kind : {OptimizerKind::kAdamW, OptimizerKind::kSgd}) {
    StepOptions options{
        .plan = {.micro_batches = 5, .max_epochs = 2},
        .update = {.optimizer = {kind}, .clip_norm = 1, .gradient_noise = 0.01, .ema_decay = 0.9},
        .precision = kind == OptimizerKind::kSgd ? Precision::kFp16 : Precision::kFp32};
    const Json alone = TrainOn(1, toy, options)[0]["steps"];
    for (const auto& [ranks, group, backend, bucket_bytes] : {std::tuple{1, 0, "auto", 0},
                                                              {2, 0, "shm", 1},
                                                              {3, 0, "gloo", 5000},
                                                              {8, 0, "shm", 1 << 20},
                                                              {6, 3, "shm", 1},
                                                              {4, 2, "gloo", 1 << 20},
                                                              {2, 1, "shm", 1}}) {
      options.store = {
          .bucket_mb = bucket_bytes * kByte, .shards_model = true, .shard_group_size = group};
      for (const Json& replica : TrainOn(ranks, toy, options, 1, backend))
        EXPECT_EQ(replica["steps"], alone) << ranks << " in groups of " << group << ", " << backend;
    }
  }
}

TEST(Ranks, ShardsChangeNoBitOfTwoRanksFloatSums) {
  for (const Reduction reduction : {Reduction::kFp32, Reduction::kBf16}) {
    const auto steps = [&](bool shards) {
      return TrainOn(2, VariedToy(20),
                     {.plan = {.max_steps = 3}, .store = {reduction, 3000, shards}})[1]["steps"];
    };
    EXPECT_EQ(steps(true), steps(false));
  }
}

TEST(Ranks, FloatSumsKeepReplicasEqualAndTheGradientClose) {
  StepOptions options{.plan = {.micro_batches = 5, .max_steps = 4}};
  const auto exact = TrainOn(1, VariedToy(30), options)[0]["steps"].back()["norm"].get<double>();
  for (const auto& [reduction, tolerance] :
       {std::pair{Reduction::kFp32, 1e-6}, {Reduction::kBf16, 2e-2}}) {
    for (const bool shards : {false, true}) {
      options.store = {.reduction = reduction, .bucket_mb = 1000 * kByte, .shards_model = shards};
      const std::vector<Json> replicas = TrainOn(3, VariedToy(30), options);
      for (const Json& replica : replicas) EXPECT_EQ(replica["steps"], replicas[0]["steps"]);
      EXPECT_NEAR(replicas[0]["steps"].back()["norm"].get<double>() / exact, 1, tolerance);
    }
  }
}

TEST(Ranks, TheBytesSentDoNotGrowWithTheMicroBatches) {
  const auto bytes = [](int micro_batches, Reduction reduction) {
    const StepOptions options{.plan = {.micro_batches = micro_batches, .max_steps = 1},
                              .store = {reduction}};
    return TrainOn(2, VariedToy(30), options)[1]["bytes"].get<int>();
  };
  // Three matrices of three blocks, and the scale's block.
  EXPECT_EQ(bytes(2, Reduction::kExact), 10 * 256 * 8);
  EXPECT_EQ(bytes(8, Reduction::kExact), 10 * 256 * 8);
  EXPECT_EQ(bytes(8, Reduction::kBf16), 10 * 256 * 2);
}

TEST(Ranks, EachExampleIsUsedOnceAnEpoch) {
  for (const auto& [examples, ranks, slices] : {std::tuple{7, 3, 1}, {2, 4, 1}, {23, 2, 4}}) {
    std::vector<int> uses(examples);
    const ToyTask::Options toy{.examples = std::vector<ToyExample>(examples)};
    for (const Json& rank :
         TrainOn(ranks, toy, {.plan = {.micro_batches = ranks, .max_epochs = 2}}, slices)) {
      for (const int example : rank["seen"]) ++uses[example];
    }
    EXPECT_THAT(uses, Each(2));
  }
}

TEST(Ranks, AllSkipWhenOneMeetsABadGradient) {
  for (const double bad : {double{NAN}, 1e7}) {
    const ToyTask::Options toy{.examples = {{}, {.token_loss = bad}, {}}};
    for (const Json& rank :
         TrainOn(3, toy, {.plan = {.max_epochs = 100}, .max_skipped_steps = 4})) {
      EXPECT_EQ(rank["steps"].size(), 4);
      EXPECT_EQ(rank["steps"][0]["suspects"], Json::array({"1"}));
      EXPECT_EQ(rank["steps"].front()["weights"], rank["steps"].back()["weights"]);
      EXPECT_THAT(rank["error"].get<std::string>(),
                  testing::ContainsRegex("^4 steps in a row.* among '1';"));
    }
  }
}

TEST(Ranks, ASkippedStepLeavesWeightsMomentsAndTheAverageAlone) {
  ToyTask::Options toy = VariedToy(20);
  toy.examples[5].token_loss = NAN;
  for (const Reduction reduction : {Reduction::kExact, Reduction::kFp32}) {
    const StepOptions options{.plan = {.micro_batches = 2, .max_epochs = 4},
                              .store = {reduction},
                              .update = {.ema_decay = 0.9},
                              .max_skipped_steps = 3};
    const Json steps = TrainOn(2, toy, options)[1]["steps"];
    EXPECT_EQ(
        std::ranges::count_if(steps, [](const Json& step) { return step["skipped"].get<bool>(); }),
        4);
    for (size_t i = 1; i < steps.size(); ++i) {
      EXPECT_EQ(steps[i]["skipped"], steps[i]["weights"] == steps[i - 1]["weights"]);
      EXPECT_EQ(steps[i]["skipped"], steps[i]["optimizer"] == steps[i - 1]["optimizer"]);
    }
  }
}

TEST(Ranks, Fp16HalvesItsScaleOnOverflowAndClipsWhatIsUnscaled) {
  const ToyTask::Options toy{.examples = {{}, {}, {}}, .fit_weight = 200, .dropout = 0};
  StepOptions options{.plan = {.max_steps = 30},
                      .update = {.schedule = {.learning_rate = 0}},
                      .loss_scale_window = 5,
                      .max_skipped_steps = 1};
  const auto norm = TrainOn(1, toy, options)[0]["steps"][0]["norm"].get<double>();
  options.precision = Precision::kFp16;
  const Json steps = TrainOn(1, toy, options)[0]["steps"];
  for (const Json& replica : TrainOn(3, toy, options)) EXPECT_EQ(replica["steps"], steps);
  ASSERT_EQ(steps.size(), 30);
  EXPECT_EQ(steps[0]["skipped"], true);
  double scale = 65536;
  int clean = 0;
  for (const Json& step : steps) {
    EXPECT_EQ(step["scale"], scale);
    if (step["skipped"] == true) {
      scale /= 2;
      clean = 0;
      continue;
    }
    EXPECT_NEAR(step["norm"].get<double>() / norm, 1, 0.01);
    if (++clean % 5 == 0) scale *= 2;
  }
  EXPECT_NE(steps.front()["optimizer"], steps.back()["optimizer"]);
}

TEST(Ranks, DifferentFirstWeightsAreRefused) {
  OnRanks(2, [](Communicator& communicator) {
    for (const bool shards : {false, true}) {
      ToyTask task(VariedToy(1));
      EXPECT_THAT(InitializeStore(task, RandomKey(communicator.rank()), communicator,
                                  {.shards_model = shards})
                      .status(),
                  FailsWith("ranks 0 and 1 differ in their weights"));
    }
    return Json();
  });
}

TEST(Ranks, EvaluationCountsEachExampleOnce) {
  ToyTask::Options toy{.examples = std::vector<ToyExample>(5)};
  toy.examples[0].hypothesis = "wrong";
  std::vector<Json> results;
  for (const int ranks : {1, 2, 3, 8}) {
    std::ranges::copy(OnRanks(ranks,
                              [&](Communicator& communicator) {
                                ToyTask task(toy);
                                Must(InitializeTask(task, RandomKey(1), communicator));
                                const auto dev = Must(task.Open("", Split::kEvaluation));
                                const Evaluation evaluation = Must(Evaluate(
                                    task, *dev, Must(MakeScorer(task, *dev, {})), communicator));
                                EXPECT_THAT(evaluation.hypotheses,
                                            testing::ElementsAre("wrong", "a", "a", "a", "a"));
                                return evaluation.ToJson();
                              }),
                      std::back_inserter(results));
  }
  EXPECT_EQ(results[0]["wer"], 20);
  EXPECT_EQ(results[0]["words"], 5);
  EXPECT_THAT(results, Each(results[0]));
}

TEST(Ranks, ShareTheSpareCoresForLoading) {
  const auto choose = [](Communicator& communicator) {
    EXPECT_EQ(Must(ChooseLoaderThreads(5, communicator)), 5);
    return Must(ChooseLoaderThreads(0, communicator));
  };
  const int cores = std::ssize(UsableCores());
  for (const int ranks : {1, 3})
    EXPECT_THAT(OnRanks(ranks, choose), Each(std::clamp(cores / ranks - 1, 1, 8)));
}

TEST(Ranks, TheSummedGradientIsThatOfOneLargeBatch) {
  OnRanks(3, [](Communicator& communicator) {
    ToyTask task(VariedToy(5));
    Must(InitializeTask(task, RandomKey(1), communicator));
    const auto flat = FlatParameters::Whole(task.module());
    const auto loss = [&](std::vector<int64_t> examples) {
      return task.Forward(examples, {})[1].sum / 5;
    };
    loss({0, 1, 2, 3, 4}).backward();
    const at::Tensor expected = at::zeros_like(flat.weights);
    for (const FlatParameters::Entry& entry : flat.entries) {
      const at::Tensor gradient = std::exchange(entry.parameter.mutable_grad(), {});
      if (gradient.defined())
        expected.narrow(0, entry.begin, gradient.numel()).copy_(gradient.flatten());
    }
    const auto store = MakeReplicatedStore(task.module(), communicator, {.bucket_mb = kByte});
    store->BeginStep({at::zeros({5}, at::kLong), 5});
    for (int example = communicator.rank(); example < 5; example += 3) {
      store->Backward(loss({example}), example, /*last=*/example + 3 >= 5);
    }
    const GradientSum sum = Must(store->FinishStep());
    EXPECT_LT((sum.values * sum.unit - expected).norm().item<double>(),
              1e-6 * expected.norm().item<double>());
    return Json();
  });
}

TEST(Ranks, BucketsLeaveDuringTheLastBackwardPass) {
  const auto solo = MakeSoloCommunicator();
  CountingCommunicator counting(*solo);
  torch::nn::Module module;
  const at::Tensor first = module.register_parameter("first", torch::ones({256}));
  const at::Tensor second = module.register_parameter("second", torch::ones({256}));
  const auto store = MakeReplicatedStore(module, counting, {.bucket_mb = 2048 * kByte});
  store->BeginStep({at::zeros({1}, at::kLong), 2});
  std::vector<size_t> bytes_halfway;
  for (const bool last : {false, true}) {
    const at::Tensor hidden = first * 2;
    hidden.register_hook(
        [&](const at::Tensor&) { bytes_halfway.push_back(counting.gradient_bytes); });
    store->Backward((hidden * second).sum(), 0, last);
  }
  EXPECT_THAT(bytes_halfway, testing::ElementsAre(0, 2048));
}

}  // namespace
}  // namespace lockstep
