// What a rank of a sharded model holds and sends. The ranks are real processes.
#include "base/program/program.h"
#include "base/testing/scratch_folder.h"
#include "comm/on_ranks.h"
#include "kernels/runtime/heap.h"
#include "kernels/runtime/lazy_tensor.h"
#include "trainer/step/step_runner.h"
#include "trainer/tests/toy_task.h"

namespace lockstep {
namespace {

constexpr int64_t kBlocks = 24;
constexpr int64_t kWidth = 256;
constexpr int64_t kBlockBytes = 4 * kWidth * kWidth;

// A stack of blocks, written as a task from outside would be: with LibTorch's operators, and with
// no thought of sharding. Each example skips other blocks.
class StackTask final : public Task {
 public:
  StackTask() {
    auto& list = AddLayer<torch::nn::Module>(module_, "blocks");
    for (int i = 0; i < kBlocks; ++i)
      blocks_.push_back(&AddLayer<Linear>(list, std::to_string(i), kWidth, kWidth));
  }

  torch::nn::Module& module() override { return module_; }
  std::vector<LossTerm> terms(Split split) const override { return toy_.terms(split); }
  std::vector<std::string> metrics() const override { return toy_.metrics(); }
  absl::StatusOr<std::unique_ptr<Dataset>> Open(const std::filesystem::path& corpus, Split split,
                                                Slice slice) override {
    return toy_.Open(corpus, split, slice);
  }
  absl::StatusOr<std::unique_ptr<Dataset>> OpenUnlabelled(
      std::span<const std::string> files) override {
    return toy_.OpenUnlabelled(files);
  }

  absl::Status Initialize(RandomKey key, SharedMap) override {
    InitializeParameters(module_, key);
    for (const at::Tensor& parameter : module_.parameters()) parameter.data().mul_(2);
    blocks_[3]->bias.set_data(at::ones({kWidth}));
    NoteMemory();
    return absl::OkStatus();
  }

  std::vector<LossSum> Loss(const Batch&, RandomKey key) override {
    at::Tensor x = at::arange(kWidth, at::kFloat).mul(key.Uniform()).sin().view({1, 1, -1});
    for (int64_t i = 0; const Linear* block : blocks_) {
      if (key.With(i++).Below(4) == 0) continue;
      x = (i % 2 == 0 ? (*block)(x) : at::linear(x, block->weight, block->bias)).tanh_();
      NoteMemory();
      x.register_hook([this](const at::Tensor&) { NoteMemory(); });
    }
    return {{x.square().sum(), 1}, {x.sum(), 1}};
  }

  Predictions Predict(const Batch& batch) override { return toy_.Predict(batch); }
  absl::Status Save(const std::filesystem::path& folder) override {
    return SaveWeights(folder, ParametersOf(module_));
  }

  int64_t most_heap_bytes = 0;

 private:
  void NoteMemory() { most_heap_bytes = std::max(most_heap_bytes, HeapBytes()); }

  ToyTask toy_{{.examples = std::vector<ToyExample>(14)}};
  torch::nn::Module module_;
  std::vector<const Linear*> blocks_;
};

// Returns a hash of the trained model, and the most that the heap grew by, in blocks. Gloo's
// buffers lie in the heap.
std::vector<Json> TrainOn(int ranks, bool shards) {
  const StepOptions options{.plan = {.micro_batches = 7, .max_steps = 2},
                            .store = {.bucket_mb = 0.1, .shards_model = shards}};
  const std::filesystem::path folder = ScratchFolder();
  const auto train = [&](Communicator& communicator) {
    const int64_t before = HeapBytes();
    StackTask task;
    const auto store = Must(InitializeStore(task, RandomKey(1), communicator, options.store));
    TrainingData data = Must(TrainingData::Open(task, ""));
    StepSource source(data, options.plan, communicator);
    StepRunner runner(task, *store, communicator, options);
    while (const std::optional<Step> step = Must(source.Next()))
      EXPECT_FALSE(Must(runner.Run(*step, [] { return Votes(); })).skipped);
    if (communicator.rank() == 0) Must(task.Save(folder));
    Must(store->Settle());
    Must(communicator.StartBarrier()->Wait());
    return Json{{"model", RandomKey(0).With(Must(ReadFile(folder / kWeightsFile))).bits()},
                {"blocks", (task.most_heap_bytes - before) / kBlockBytes}};
  };
  return OnRanks(ranks, train, "gloo");
}

TEST(Sharding, AnOutsideTaskGetsTheSameBitsAndHoldsItsShareAndAFewBlocks) {
  const Json alone = TrainOn(1, /*shards=*/false)[0];
  for (const int ranks : {2, 4}) {
    for (const Json& rank : TrainOn(ranks, /*shards=*/true)) {
      EXPECT_EQ(rank["model"], alone["model"]) << ranks;
      // Sanitizers have a heap of their own.
      if (alone["blocks"] == 0) continue;
      // A weight with its sum and its moments takes five times its own bytes. What the plain run
      // has beyond that is LibTorch's.
      const int64_t others = alone["blocks"].get<int64_t>() - 5 * kBlocks;
      EXPECT_LE(rank["blocks"].get<int64_t>(), others + 5 * kBlocks / ranks + 8) << ranks;
    }
  }
}

TEST(LazyTensor, HasValuesOnlyWhileItIsUsed) {
  int computations = 0;
  const at::Tensor lazy = kernels::Computed({2, 3}, at::kFloat, [&] {
    ++computations;
    return at::arange(6, at::kFloat);
  });
  const at::Tensor column = lazy.t()[1];
  EXPECT_EQ(computations, 0);
  EXPECT_TRUE(column.equal(at::tensor({1.0F, 4.0F})));
  EXPECT_EQ(lazy.storage().data(), nullptr);
  const kernels::Presence values({&lazy, 1});
  EXPECT_EQ(at::cat({lazy, lazy}).sum().item<float>(), 30);
  EXPECT_EQ(column.const_data_ptr<float>()[0], 1);
  EXPECT_EQ(computations, 2);
}

TEST(LazyTensor, PassesOnItsError) {
  const at::Tensor lazy =
      kernels::Computed({1}, at::kFloat, [] { return absl::UnavailableError("gone"); });
  EXPECT_EQ(CatchExceptions([&] { return SaveWeights(ScratchFolder(), {{"a", lazy}}); }),
            absl::UnavailableError("gone"));
}

}  // namespace
}  // namespace lockstep
