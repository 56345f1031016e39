// Nothing may depend on the number of ranks. The ranks are real processes.
#include "comm/on_ranks.h"
#include "trainer/loop.h"
#include "trainer/toy_task.h"

namespace lockstep {
namespace {

using testing::Each;

uint64_t Hash(const at::Tensor& tensor) {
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
  absl::StatusOr<std::vector<std::string>> AllGather(std::string_view bytes) override {
    return inner_.AllGather(bytes);
  }

  std::unique_ptr<Collective> StartSum(const at::Tensor& tensor) override {
    // The step's notes, a few numbers for each micro-batch, are a matrix.
    if (tensor.dim() == 1) gradient_bytes += tensor.nbytes();
    return inner_.StartSum(tensor);
  }

  size_t gradient_bytes = 0;

 private:
  Communicator& inner_;
};

struct Recorder : Participant {
  explicit Recorder(Task& task) : task(task) {}

  absl::Status AfterStep(const StepResult& result, Communicator&) override {
    Json step = result.losses.ToJson();
    step.update({{"norm", result.gradient_norm},
                 {"skipped", result.skipped},
                 {"suspects", result.suspects}});
    for (const auto& [name, tensor] : ParametersOf(task.module()))
      step["weights"][name] = Hash(tensor);
    steps.push_back(step);
    return absl::OkStatus();
  }

  Task& task;
  Json steps;
};

std::vector<Json> TrainOn(int ranks, const ToyTask::Options& toy, const TrainOptions& options) {
  return OnRanks(ranks, [&](Communicator& communicator) {
    ToyTask task(toy);
    Must(InitializeTask(task, RandomKey(1), communicator));
    CountingCommunicator counting(communicator);
    Recorder recorder(task);
    const absl::Status status = Train(task, *Must(task.Open("", Split::kTrain)), options, counting,
                                      std::array<Participant*, 1>{&recorder}, {});
    return Json{{"steps", recorder.steps},
                {"seen", task.seen},
                {"bytes", counting.gradient_bytes},
                {"error", status.message()}};
  });
}

ToyTask::Options Varied(int examples) {
  ToyTask::Options toy{.budget = 8};
  for (int i = 0; i < examples; ++i)
    toy.examples.push_back({.tokens = 1 + i % 7, .token_loss = 0.1 * i, .uses_branch = i == 3});
  return toy;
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
  TrainOptions options{.plan = {.micro_batches = 5, .max_epochs = 3},
                       .schedule = {.warmup_steps = 2},
                       .clip_norm = 1};
  const Json alone = TrainOn(1, Varied(30), options)[0]["steps"];
  EXPECT_NE(alone.front()["weights"]["tied"], alone.back()["weights"]["tied"]);
  EXPECT_EQ(alone.front()["weights"]["frozen"], alone.back()["weights"]["frozen"]);
  for (const Json& step : alone) EXPECT_EQ(step["skipped"], false);
  for (const auto& [ranks, bucket_bytes] : {std::pair{2, 1}, {3, 5000}, {6, 0}}) {
    options.reducer.bucket_bytes = bucket_bytes;
    for (const Json& replica : TrainOn(ranks, Varied(30), options))
      EXPECT_EQ(replica["steps"], alone) << ranks;
  }
}

TEST(Ranks, FloatSumsKeepReplicasEqualAndTheGradientClose) {
  TrainOptions options{.plan = {.micro_batches = 5, .max_steps = 4}};
  const auto exact = TrainOn(1, Varied(30), options)[0]["steps"].back()["norm"].get<double>();
  for (const auto& [reduction, tolerance] :
       {std::pair{Reduction::kFp32, 1e-6}, {Reduction::kBf16, 2e-2}}) {
    options.reducer = {.reduction = reduction, .bucket_bytes = 1000};
    const std::vector<Json> replicas = TrainOn(3, Varied(30), options);
    for (const Json& replica : replicas) EXPECT_EQ(replica["steps"], replicas[0]["steps"]);
    EXPECT_NEAR(replicas[0]["steps"].back()["norm"].get<double>() / exact, 1, tolerance);
  }
}

TEST(Ranks, TheBytesSentDoNotGrowWithTheMicroBatches) {
  const auto bytes = [](int micro_batches, Reduction reduction) {
    const TrainOptions options{.plan = {.micro_batches = micro_batches, .max_steps = 1},
                               .reducer = {reduction}};
    return TrainOn(2, Varied(30), options)[1]["bytes"].get<int>();
  };
  // Three matrices of three blocks, and the scale's block.
  EXPECT_EQ(bytes(2, Reduction::kExact), 10 * 256 * 8);
  EXPECT_EQ(bytes(8, Reduction::kExact), 10 * 256 * 8);
  EXPECT_EQ(bytes(8, Reduction::kBf16), 10 * 256 * 2);
}

TEST(Ranks, EachExampleIsUsedOnceAnEpoch) {
  for (const auto& [examples, ranks] : {std::pair{7, 3}, {2, 4}}) {
    std::vector<int> uses(examples);
    const ToyTask::Options toy{.examples = std::vector<ToyExample>(examples)};
    for (const Json& rank :
         TrainOn(ranks, toy, {.plan = {.micro_batches = ranks, .max_epochs = 1}})) {
      for (const int example : rank["seen"]) ++uses[example];
    }
    EXPECT_THAT(uses, Each(1));
  }
}

TEST(Ranks, AllSkipWhenOneMeetsABadGradient) {
  for (const double bad : {double{NAN}, 1e7}) {
    const ToyTask::Options toy{.examples = {{}, {.token_loss = bad}, {}}};
    for (const Json& rank : TrainOn(3, toy, {.plan = {.max_epochs = 100}})) {
      EXPECT_EQ(rank["steps"].size(), kMaxSkippedSteps);
      EXPECT_EQ(rank["steps"][0]["suspects"], Json::array({1}));
      EXPECT_EQ(rank["steps"].front()["weights"], rank["steps"].back()["weights"]);
      EXPECT_THAT(rank["error"].get<std::string>(), testing::HasSubstr("10 steps in a row"));
    }
  }
}

TEST(Ranks, DifferentFirstWeightsAreRefused) {
  OnRanks(2, [](Communicator& communicator) {
    ToyTask task(Varied(1));
    EXPECT_THAT(InitializeTask(task, RandomKey(communicator.rank()), communicator),
                FailsWith("ranks 0 and 1 differ in their weights"));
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
                                    task, *dev, Must(MakeScorer(task, *dev)), communicator));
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

TEST(Ranks, TheSummedGradientIsThatOfOneLargeBatch) {
  OnRanks(3, [](Communicator& communicator) {
    ToyTask task(Varied(5));
    Must(InitializeTask(task, RandomKey(1), communicator));
    const FlatParameters flat(task.module());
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
    GradientReducer reducer(flat, communicator, {.bucket_bytes = 1}, 5);
    for (int example = communicator.rank(); example < 5; example += 3) {
      reducer.Backward(loss({example}), /*last=*/example + 3 >= 5, at::zeros({}, at::kLong));
    }
    const GradientSum sum = Must(reducer.Finish());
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
  const FlatParameters flat(module);
  GradientReducer reducer(flat, counting, {.bucket_bytes = 2048}, 2);
  std::vector<size_t> bytes_halfway;
  for (const bool last : {false, true}) {
    const at::Tensor hidden = first * 2;
    hidden.register_hook(
        [&](const at::Tensor&) { bytes_halfway.push_back(counting.gradient_bytes); });
    reducer.Backward((hidden * second).sum(), last, at::zeros({}, at::kLong));
  }
  EXPECT_THAT(bytes_halfway, testing::ElementsAre(0, 2048));
}

}  // namespace
}  // namespace lockstep
