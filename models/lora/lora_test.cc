// tools/parity/lora_parity.py compares adapters with PEFT, and the conformance test trains them for
// every family.

#include "base/testing/scratch_folder.h"
#include "models/io/model_folder.h"
#include "models/lora/adapter.h"
#include "models/map_here.h"
#include "models/registry.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

const fs::path data = "models/summarization/testdata";

std::unique_ptr<Task> Initialized(const TaskOptions& options) {
  std::unique_ptr<Task> task = Must(CreateTask(options));
  Must(task->Initialize(RandomKey(0), MapHere));
  return task;
}

at::Tensor LossOf(Task& task, RandomKey key = RandomKey(0)) {
  const auto dataset = Must(task.Open(data / "corpus.jsonl", Split::kTrain));
  return task.Loss(*Must(dataset->Load({{0, 1}}, RandomKey(0))), key)[0].sum;
}

double LossOf(const fs::path& model, const std::string& base_model = "") {
  return LossOf(*Initialized({.model = model, .dropout = 0, .lora = {.base_model = base_model}}))
      .item<double>();
}

void Disturb(Task& task) {
  for (const at::Tensor& weight : task.module().parameters()) {
    if (weight.requires_grad()) weight.data().add_(at::randn_like(weight), 0.05);
  }
}

// Returns a merged model whose adapter has random values.
fs::path Tuned(const fs::path& base, int seed = 0) {
  const auto task = Initialized({.model = base, .lora = {.rank = 3, .train_whole = "model.norm"}});
  at::manual_seed(seed);
  Disturb(*task);
  fs::path folder = ScratchFolder();
  Must(task->Save(folder));
  return folder;
}

TEST(Lora, StartsAsItsBaseWhichStaysInBf16AndGetsNoGradient) {
  const auto task = Initialized(
      {.model = data / "llama", .dropout = 0, .lora = {.rank = 2, .targets = "q_proj, 1.mlp"}});
  const at::Tensor loss = LossOf(*task);
  EXPECT_FLOAT_EQ(loss.item<float>(), LossOf(data / "llama"));
  loss.backward();
  EXPECT_EQ(CountParameters(task->module()).trained, 2 * (2 * (16 + 16) + 3 * (16 + 24)));
  for (const auto& [name, weight] : ParametersOf(task->module())) {
    EXPECT_FALSE(weight.grad().defined()) << name;
    EXPECT_EQ(weight.scalar_type(), weight.dim() == 2 ? at::kBFloat16 : at::kFloat) << name;
  }
}

TEST(Lora, TheMergedModelNeedsNothingElseAndAgreesWithTheAdapter) {
  const fs::path base = ScratchFolder();
  fs::copy(data / "llama", base);
  const fs::path tuned = Tuned(base);
  const double unmerged = LossOf(tuned / kAdapterFolder);
  EXPECT_GT(std::abs(unmerged - LossOf(base)), 0.1);
  fs::remove_all(base);
  EXPECT_NEAR(LossOf(tuned), unmerged, 1e-5 * unmerged);

  EXPECT_THAT(CreateTask({.model = tuned / kAdapterFolder}),
              FailsWith("name it with --base_model"));
  EXPECT_EQ(LossOf(tuned / kAdapterFolder, data / "llama"), unmerged);
  EXPECT_THAT(CreateTask({.model = tuned / kAdapterFolder, .lora = {.base_model = tuned}}),
              FailsWith("are not those on which the adapter was trained"));
}

TEST(Lora, TheMeanOfAdaptersIsTheMeanOfTheMergedModels) {
  const std::array tuned{Tuned(data / "qwen2", 1), Tuned(data / "qwen2", 2)};
  const fs::path mean = ScratchFolder();
  Must(Must(Adapter::MeanOf({{tuned[0] / kAdapterFolder, tuned[1] / kAdapterFolder}})).Write(mean));
  const fs::path merged = ScratchFolder();
  Must(Initialized({.model = mean})->Save(merged));
  const NamedTensors one = Must(ReadSafetensors(tuned[0] / kWeightsFile));
  const NamedTensors other = Must(ReadSafetensors(tuned[1] / kWeightsFile));
  for (const auto& [name, weight] : Must(ReadSafetensors(merged / kWeightsFile)))
    EXPECT_TRUE(weight.allclose((one.at(name) + other.at(name)) / 2, 0, 1e-6)) << name;
}

TEST(Lora, DropoutFollowsTheKeyAlsoWhenBlocksAreRecomputed) {
  const auto gradient = [](bool recompute, int key) {
    const auto task = Initialized({.model = data / "qwen3",
                                   .dropout = 0,
                                   .recompute_activations = recompute,
                                   .lora = {.rank = 2, .dropout = 0.5}});
    LossOf(*task, RandomKey(key)).backward();
    return task->module().named_parameters()["model.layers.0.mlp.up_proj.lora_B.weight"].grad();
  };
  EXPECT_TRUE(gradient(true, 1).equal(gradient(false, 1)));
  EXPECT_FALSE(gradient(false, 2).allclose(gradient(false, 1)));
}

TEST(Lora, RefusesAnAdapterThatDoesNotFit) {
  const fs::path good = Tuned(data / "qwen2") / kAdapterFolder;
  const auto with = [&](const Json& changes, const NamedTensors& more = {}) {
    const fs::path folder = ScratchFolder();
    Adapter adapter = Must(Adapter::Read(good));
    adapter.tensors.insert(more.begin(), more.end());
    Must(adapter.Write(folder));
    Json config = Must(ReadJsonObject(folder / kAdapterConfigFile));
    config.update(changes);
    Must(WriteJson(folder / kAdapterConfigFile, config));
    return CreateTask({.model = folder});
  };
  const Json none = Json::object();
  Must(with({{"rank_pattern", none}, {"use_dora", false}}));
  EXPECT_THAT(with({{"use_dora", true}}), FailsWith("\"use_dora\" is not supported"));
  EXPECT_THAT(with({{"init_lora_weights", "pissa"}}), FailsWith("pissa"));
  EXPECT_THAT(with({{"r", 4}}), FailsWith("has shape [3, 24], expected [4, 24]"));
  EXPECT_THAT(with(none, {{"layers.0.q.lora_A.weight", at::ones({3, 16})}}),
              FailsWith("not part of this model"));
  EXPECT_THAT(with(none, {{"lm_head.lora_A.weight", at::ones({3, 16})}}),
              FailsWith("lm_head.lora_B.weight: missing"));
  EXPECT_THAT(CreateTask({.model = good, .lora = {.rank = 4}}), FailsWith("--lora_rank differs"));
}

TEST(Lora, RefusesFlagsThatCannotWork) {
  const auto with = [](const LoraOptions& lora) {
    return CreateTask({.model = data / "llama", .lora = lora});
  };
  EXPECT_THAT(with({.alpha = 8}), FailsWith("--lora_alpha needs --lora_rank"));
  EXPECT_THAT(with({.rank = 2, .targets = "query"}), FailsWith("matches no linear layer"));
  EXPECT_THAT(with({.rank = 2, .train_whole = "embed_tokens"}), FailsWith("is tied"));
  EXPECT_THAT(CreateTask({.model = "t5-tiny", .lora = {.rank = 2}}),
              FailsWith("needs a trained model"));
}

}  // namespace
}  // namespace lockstep
