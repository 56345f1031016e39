// The task that all summarizers share, tried on T5.

#include <ATen/CPUGeneratorImpl.h>

#include "models/objectives/starting_weights.h"
#include "models/summarization/summarizer_fixture.h"

namespace lockstep {
namespace {

TEST(T5Task, DropoutReachesTheLikelihoodAlone) {
  const at::Tensor generator = at::detail::getDefaultCPUGenerator().get_state();
  const Loaded run({.model = "t5-tiny",
                    .model_options = "d_model=16,d_ff=16",
                    .dropout = 0.3,
                    .settings = {{"max_new_tokens", 8},
                                 {"rl_weight", 0.99},
                                 {"rl_samples", 3},
                                 {"rl_reward", "length"}}});
  const std::vector<LossSum> first = run.task->Loss(run.Batch(), RandomKey(1));
  const std::vector<LossSum> second = run.task->Loss(run.Batch(), RandomKey(2));
  const std::vector<int64_t> counts = run.dataset->Counts({{0, 1, 2, 3}}, RandomKey(0));
  for (size_t term = 0; term < first.size(); ++term) {
    EXPECT_EQ(first[term].sum.equal(second[term].sum), term > 0) << term;
    EXPECT_EQ(first[term].count, counts[term]);
  }
  EXPECT_EQ(counts[1], 12);
  first[1].sum.backward();
  for (const auto& [name, weight] : ParametersOf(run.network()))
    EXPECT_TRUE(weight.grad().ne(0).any().item<bool>()) << name;
  EXPECT_TRUE(generator.equal(at::detail::getDefaultCPUGenerator().get_state()));
}

TEST(T5Task, TheLeashComparesTheSamplesScoresWithThoseOfTheStartingModel) {
  const Json settings = {{"rl_weight", 1}, {"rl_kl", 0.1}, {"max_new_tokens", 8}};
  const Loaded run({.model = data / "relu", .settings = settings});
  const Loaded start({.model = data / "relu"});
  const NamedTensors at_start = ParametersOf(start.network());
  for (const auto& [name, weight] : ParametersOf(run.network()))
    run.task->starting_weights()->Add(weight, at_start.at(name).detach());
  const SummaryBatch batch = run.Batch();
  const auto divergence = [&] { return run.task->Loss(batch, RandomKey(0))[2].sum.item<double>(); };
  // A pass without gradients takes another kernel for a few queries, and so rounds otherwise.
  EXPECT_NEAR(divergence(), 0, 1e-5);

  for (const at::Tensor& weight : run.network().parameters()) weight.detach().mul_(0.9);
  const auto policy = [&](const Loaded& model) {
    return DecoderPolicy(model.network().Encode(batch.sources, {}), 4, {.max_new_tokens = 8});
  };
  std::vector<Draw> draws(4);
  for (int i = 0; i < 4; ++i) draws[i] = {i, batch.targets[i].key.With(0)};
  const std::vector<Tokens> samples = policy(run).draw(draws);
  const auto expected =
      (policy(run).score(samples) - policy(start).score(samples)).sum().item<double>();
  EXPECT_GT(std::abs(expected), 0.1);
  EXPECT_NEAR(divergence(), expected, 1e-4);
}

TEST(T5Task, TheRewardReachesTheEndTokenAndNoPadding) {
  for (const int end : {1, 0}) {  // 0 is also the padding.
    const Loaded run({.model = data / "relu"});
    const auto decoder = run.network().Encode(std::array{Tokens{5, end}}, {});
    const std::vector<Tokens> samples{{2, end}, {3, 3, 3, 3}};
    const at::Tensor logits = decoder->Logits(samples, {});
    logits.retain_grad();
    (-PolicyScores(logits, samples, {.end_token = end}).slice(0, 0, 2).sum()).backward();
    EXPECT_TRUE(logits.grad().ne(0).any(1).equal(at::arange(6).lt(2)));
    EXPECT_LT(logits.grad()[1][end].item<float>(), 0);
    EXPECT_LT(Error(logits.slice(0, 0, 2), decoder->Logits({samples.data(), 1}, {})), 1e-5);
  }
}

TEST(T5Task, ReadsTheDecodingOfAnOlderFolder) {
  const fs::path folder = Changed("relu", {{"num_beams", 3}, {"max_length", 10}});
  fs::remove(folder / kGenerationConfigFile);
  const Loaded run({.model = folder});
  EXPECT_EQ(Json(run.task->Predict(run.Batch()).texts),
            Must(ReadJsonObject(folder / "expected.json"))["searches"][3]["texts"]);
  EXPECT_FALSE(Must(ReadJsonObject(run.Saved() / kConfigFile)).contains("num_beams"));
  EXPECT_EQ(run.task->DecodingSettings()["num_beams"], 3);
}

TEST(T5Task, WarnsOfEachSettingOfGenerationThatItIgnores) {
  const fs::path folder = Loaded({.model = data / "relu"}).Saved();
  Must(WriteJson(folder / "generation_config.json", {{"eos_token_id", {1, 5}},
                                                     {"sequence_bias", {{{3}, 1.0}}},
                                                     {"forced_eos_token_id", {1, 5}},
                                                     {"top_k", 5},
                                                     {"suppress_tokens", Json::array()},
                                                     {"decoder_start_token_id", 0}}));
  testing::internal::CaptureStderr();
  Must(CreateTask({.model = folder}));
  const std::string warnings = testing::internal::GetCapturedStderr();
  EXPECT_THAT(warnings,
              testing::ContainsRegex("\"eos_token_id.*sequence_bias.*forced_eos_token_id"));
  EXPECT_THAT(warnings, testing::Not(testing::ContainsRegex("top_k|suppress|start")));
}

TEST(T5Task, AHugeDocumentIsReadOnlyAsFarAsItIsKept) {
  std::string document;
  while (document.size() < 100'000) document += "the cat ";
  const auto source = [](const std::string& text) {
    return Loaded({.model = data / "relu"},
                  ScratchFile("corpus", JsonLine({{"document", text}, {"summary", "a"}})))
        .Batch({0})
        .sources[0];
  };
  // Had the end been read, its unknown characters would have refused the corpus.
  std::string longer = document;
  while (longer.size() < 1'000'000) longer += "天 ";
  EXPECT_EQ(source(longer), source(document.substr(0, 10'000)));
}

TEST(T5Task, CountsWhatItCutsAndScoresWholeReferences) {
  const Loaded run(
      {.model = data / "relu",
       .settings = {{"prefix", "The"}, {"max_source_tokens", 9}, {"max_target_tokens", 3}}});
  EXPECT_EQ(run.dataset->Omissions(),
            (Json{{"skipped_records", 0}, {"truncated_sources", 4}, {"truncated_targets", 4}}));
  EXPECT_EQ(run.Batch().sources[0].size(), 9);
  EXPECT_EQ(run.dataset->Counts({{0}}, RandomKey(0))[0], 3);
  EXPECT_THAT(run.dataset->references(0)[0], testing::EndsWith("."));
  EXPECT_EQ(Loaded({.model = run.Saved()}).dataset->Omissions(), run.dataset->Omissions());
}

TEST(T5Task, RefusesTextThatCannotTeach) {
  const fs::path corpus = ScratchFile("corpus", R"({"document": "今天天气好", "summary": "好"})");
  EXPECT_THAT(Must(CreateTask({.model = data / "relu"}))->Open(corpus, Split::kTrain),
              FailsWith("not in the model's vocabulary"));
  EXPECT_THAT(Must(CreateTask({.model = "t5-tiny", .settings = {{"rl_weight", 1}}}))
                  ->Open(corpus, Split::kTrain),
              FailsWith("--rouge_tokenizer=unicode"));
}

TEST(T5Task, RefusesOtherModelsByName) {
  const auto open = [](const std::string& variant, const Json& changes,
                       auto damage) -> absl::Status {
    const fs::path folder = Changed(variant, changes);
    damage(folder);
    const auto task = CreateTask({.model = folder});
    return task.ok() ? (*task)->Initialize(RandomKey(0), MapHere) : task.status();
  };
  const Json same = Json::object();
  const auto whole = [](const fs::path&) {};
  EXPECT_THAT(open("relu", {{"model_type", "pegasus"}}, whole),
              FailsWith("'pegasus' is not among"));
  EXPECT_THAT(open("relu", {{"architectures", {"T5EncoderModel"}}}, whole),
              FailsWith("T5EncoderModel"));
  EXPECT_THAT(open("relu", {{"feed_forward_proj", "gated-silu"}}, whole),
              FailsWith("'gated-silu'"));
  EXPECT_THAT(open("relu", {{"tie_word_embeddings", false}}, whole),
              FailsWith("lm_head.weight: missing"));
  EXPECT_THAT(open("gated", {{"scale_decoder_outputs", true}}, whole),
              FailsWith("to which it is tied"));
  EXPECT_THAT(open("relu", {{"lockstep", {{"format_version", 2}}}}, whole),
              FailsWith("newer Lockstep"));
  EXPECT_THAT(
      open("relu", same,
           [](auto& folder) { fs::rename(folder / kWeightsFile, folder / "pytorch_model.bin"); }),
      FailsWith("'pytorch_model.bin'. Lockstep reads safetensors. To convert"));
  EXPECT_THAT(
      open("relu", same,
           [](auto& folder) { Must(WriteJson(folder / "added_tokens.json", {{"<sep>", 96}})); }),
      FailsWith("the tokenizer has 97 pieces"));
  EXPECT_THAT(open("gated", same,
                   [](auto& folder) { fs::remove(folder / *Must(WeightFiles(folder)).begin()); }),
              FailsWith(".safetensors: cannot open"));
}

}  // namespace
}  // namespace lockstep
