// tools/fixtures/make_summarizer_fixtures.py writes testdata/, with the values that transformers
// computes.

#include <ATen/CPUGeneratorImpl.h>

#include "base/testing/scratch_folder.h"
#include "data/tokenizers/pretrained.h"
#include "eval/metrics/custom_metric.h"
#include "models/io/model_folder.h"
#include "models/map_here.h"
#include "models/nn/autocast.h"
#include "models/nn/precision.h"
#include "models/registry.h"
#include "models/summarization/summary_dataset.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

const fs::path data = "models/summarization/testdata";

double Error(const at::Tensor& ours, const at::Tensor& expected) {
  return ((ours - expected).norm() / expected.norm()).item<double>();
}

const bool has_length =
    RegisterMetric({"length", [](auto, auto text) { return Tally{text.size() / 100.0, 1}; }});

// A task with its weights and a corpus.
struct Loaded {
  explicit Loaded(const TaskOptions& options, const fs::path& corpus = data / "corpus.jsonl")
      : task(Must(CreateTask(options))), dataset(Must(task->Open(corpus, Split::kTrain))) {
    Must(task->Initialize(RandomKey(0), MapHere));
  }

  SummaryBatch Batch(const std::vector<int64_t>& examples = {0, 1, 2, 3}) const {
    return dynamic_cast<SummaryBatch&>(*Must(dataset->Load(examples, RandomKey(0))));
  }
  Summarizer& network() const { return dynamic_cast<Summarizer&>(task->module()); }

  fs::path Saved() const {
    fs::path folder = ScratchFolder();
    Must(task->Save(folder));
    return folder;
  }

  std::unique_ptr<Task> task;
  std::unique_ptr<Dataset> dataset;
};

class EachSummarizer : public testing::TestWithParam<const char*> {
 protected:
  const fs::path folder = data / GetParam();
  const Json expected = Must(ReadJsonObject(folder / "expected.json"));
};
INSTANTIATE_TEST_SUITE_P(, EachSummarizer,
                         testing::Values("relu", "gated", "mt5", "bart", "llama", "qwen2",
                                         "qwen3"));

TEST_P(EachSummarizer, TokenizesLikeTransformers) {
  const auto tokenizer = Must(LoadTokenizer(folder));
  for (const auto& [text, ids] : expected["tokens"].items()) {
    Tokens tokens = tokenizer->Encode(text);
    tokens.push_back(tokenizer->end());
    EXPECT_EQ(tokens, ids.get<Tokens>()) << text;
  }
  EXPECT_THAT(tokenizer->Encode("a </s> b"), testing::Not(testing::Contains(tokenizer->end())));
}

TEST_P(EachSummarizer, HasTheLogitsAndGradientsOfTransformers) {
  const NamedTensors values = Must(ReadSafetensors(folder / "expected.safetensors"));
  const Loaded run({.model = folder, .dropout = 0, .label_smoothing = 0.1});
  const SummaryBatch batch = run.Batch();
  std::vector<Tokens> targets;
  for (const Target& target : batch.targets)
    targets.emplace_back(target.tokens).push_back(batch.end_token);
  EXPECT_LT(
      Error(run.network().Encode(batch.sources, {})->Logits(targets, {}), values.at("logits")),
      1e-5);
  const LossSum loss = run.task->Loss(batch, RandomKey(0))[0];
  EXPECT_LT(Error(loss.sum / loss.count, values.at("loss")), 1e-5);
  (loss.sum / loss.count).backward();
  for (const auto& [name, weight] : ParametersOf(run.network())) {
    // The keys' bias cancels in the softmax, so its gradient is nothing but rounding.
    if (name.ends_with("k_proj.bias")) continue;
    EXPECT_LT(Error(weight.grad(), values.at(name)), 1e-3) << name;
  }
}

TEST_P(EachSummarizer, AnExampleHasTheSameBitsInAnyBatch) {
  const Loaded run({.model = folder});
  const at::NoGradGuard no_grad;
  // It returns the logits of the last example's target, and of its decoding with two beams.
  const auto logits = [&](const SummaryBatch& batch) {
    const auto decoder = run.network().Encode(batch.sources, {});
    std::vector<Tokens> targets;
    std::vector<int64_t> sources;
    for (const Target& target : batch.targets) {
      sources.insert(sources.end(), 2, std::ssize(targets));
      targets.push_back(target.tokens);
    }
    std::vector<at::Tensor> parts{
        decoder->Logits(targets, {}).slice(0, -std::ssize(targets.back()))};
    std::vector<int64_t> rows(sources.size());
    std::iota(rows.begin(), rows.end(), 0);
    const auto steps = decoder->StartDecoding();
    for (int step = 0; step < 3; ++step)
      parts.push_back(
          steps->Next(step == 0 ? sources : rows, std::vector<int64_t>(rows.size(), 5 + step))
              .slice(0, -2));
    return at::cat(parts);
  };
  for (const Precision precision : {Precision::kFp32, Precision::kInt8}) {
    const PrecisionScope scope(precision, run.network());
    EXPECT_TRUE(logits(run.Batch()).equal(logits(run.Batch({3})))) << NameOf(precision);
  }
}

TEST(LanguageModel, ReadingThePaddingTokenTrainsNothing) {
  const Loaded plain({.model = data / "qwen2"});
  const SummaryBatch batch = plain.Batch();
  const int token = batch.sources[0][0];
  const fs::path folder = plain.Saved();
  Json config = Must(ReadJsonObject(folder / kConfigFile));
  config["pad_token_id"] = token;
  Must(WriteJson(folder / kConfigFile, config));
  const auto gradient = [&](const Loaded& run) {
    run.task->Loss(batch, RandomKey(0))[0].sum.backward();
    return ParametersOf(run.network()).at("model.embed_tokens.weight").grad();
  };
  const at::Tensor expected = gradient(plain);
  EXPECT_TRUE(expected[token].any().item<bool>());
  expected[token].zero_();
  EXPECT_TRUE(gradient(Loaded({.model = folder})).equal(expected));
}

TEST_P(EachSummarizer, GeneratesLikeTransformersWhateverThePadding) {
  for (const Json& search : expected["searches"]) {
    SCOPED_TRACE(search["settings"].dump());
    const Loaded run({.model = folder, .settings = search["settings"]});
    EXPECT_EQ(Json(run.task->Predict(run.Batch()).texts), search["texts"]);
    // This leaves room for the beams of only some sources at a time.
    Json settings = search["settings"];
    settings["eval_batch_tokens"] = 100;
    const Loaded cramped({.model = folder, .settings = settings});
    EXPECT_EQ(Json(cramped.task->Predict(run.Batch()).texts), search["texts"]);
    for (int64_t example = 0; example < 4; ++example) {
      EXPECT_EQ(Json(run.task->Predict(run.Batch({example})).texts[0]), search["texts"][example]);
    }
  }
}

TEST_P(EachSummarizer, PaddingAndBatchesChangeNeitherLossesNorGradients) {
  const Loaded run({.model = folder,
                    .dropout = 0,
                    .settings = {{"rl_weight", 0.5}, {"rl_samples", 2}, {"rl_reward", "length"}}});
  const auto totals = [&](const std::vector<SummaryBatch>& batches) {
    run.network().zero_grad();
    at::Tensor sums = at::zeros({6});
    for (const SummaryBatch& batch : batches) {
      const std::vector<LossSum> losses = run.task->Loss(batch, RandomKey(0));
      for (size_t term = 0; term < losses.size(); ++term) sums[term] += losses[term].sum.detach();
      (losses[0].sum + losses[1].sum).backward();
    }
    std::vector<at::Tensor> gradients;
    for (const at::Tensor& weight : run.network().parameters())
      gradients.push_back(weight.grad().flatten());
    return std::pair(sums, at::cat(gradients));
  };
  const SummaryBatch whole = run.Batch();
  ASSERT_NE(whole.sources[0].size(), whole.sources[3].size());
  const auto together = totals({whole});
  const auto apart = totals({run.Batch({0}), run.Batch({1}), run.Batch({2}), run.Batch({3})});
  EXPECT_TRUE(together.first.allclose(apart.first, 1e-4, 1e-4));
  EXPECT_LT(Error(together.second, apart.second), 1e-4);
}

TEST_P(EachSummarizer, InBf16EveryWeightGetsAGradientAfterAGreedyDecode) {
  const Loaded run({.model = folder});
  const SummaryBatch batch = run.Batch();
  const Autocast autocast(at::kCPU, at::kBFloat16);
  {
    const at::NoGradGuard no_grad;
    run.task->Predict(batch);
  }
  const at::Tensor sum = run.task->Loss(batch, RandomKey(0))[0].sum;
  EXPECT_EQ(sum.scalar_type(), at::kFloat);
  sum.backward();
  for (const auto& [name, weight] : ParametersOf(run.network()))
    EXPECT_TRUE(weight.grad().defined() && weight.grad().any().item<bool>()) << name;
}

TEST_P(EachSummarizer, StaysFiniteInFp16WhenActivationsPassItsRange) {
  const Loaded run({.model = folder, .dropout = 0});
  for (const auto& [name, weight] : ParametersOf(run.network())) {
    if (name.ends_with("o.weight")) weight.data().mul_(1e6);
  }
  const at::Tensor in_fp32 = run.task->Loss(run.Batch(), RandomKey(0))[0].sum;
  const Autocast autocast(at::kCPU, at::kHalf);
  EXPECT_LT(Error(run.task->Loss(run.Batch(), RandomKey(0))[0].sum, in_fp32), 0.01);
}

TEST_P(EachSummarizer, RescoringGivesTheSamplersLogProbabilities) {
  const Loaded run({.model = folder});
  const SummarizerTraits traits = run.network().traits();
  const GenerationOptions rules{.start_token = traits.start_token,
                                .end_token = run.Batch().end_token,
                                .min_new_tokens = 5,
                                .max_new_tokens = 40,
                                .no_repeat_ngram_size = 2,
                                .temperature = 1.3,
                                .forced_first_token = traits.first_token};
  const auto decoder = run.network().Encode(run.Batch().sources, {});
  std::vector<Draw> draws(12);
  for (int i = 0; i < 12; ++i) draws[i] = {i / 3, RandomKey(i)};
  const std::vector<Sequence> drawn = DrawSequences(*decoder->StartDecoding(), draws, rules);
  std::vector<Tokens> samples(drawn.size());
  std::ranges::transform(drawn, samples.begin(), &Sequence::tokens);
  const at::Tensor scores = PolicyScores(decoder->Logits(samples, {}), samples, rules);
  for (int64_t start = 0; const Sequence& sequence : drawn) {
    const int64_t size = std::ssize(sequence.tokens);
    EXPECT_NEAR(scores.narrow(0, start, size).sum().item<double>(), sequence.log_probability, 1e-4);
    start += size;
  }
}

TEST_P(EachSummarizer, ASavedFolderKeepsItsSettingsAndItsBytes) {
  const Json search = expected["searches"][4];
  const fs::path first = Loaded({.model = folder, .settings = search["settings"]}).Saved();
  const Loaded again({.model = first});
  EXPECT_EQ(Json(again.task->Predict(again.Batch()).texts), search["texts"]);
  const fs::path second = again.Saved();
  for (const auto& file : fs::directory_iterator(first)) {
    EXPECT_EQ(Must(ReadFile(file)), Must(ReadFile(second / file.path().filename()))) << file;
  }
}

// Returns a copy of a test folder with changes to its config.
fs::path Changed(const std::string& name, const Json& changes) {
  fs::path folder = ScratchFolder();
  fs::copy(data / name, folder);
  Json config = Must(ReadJsonObject(folder / kConfigFile));
  config.update(changes);
  Must(WriteJson(folder / kConfigFile, config));
  return folder;
}

std::string DocumentsText(const fs::path& folder, const Loaded& run) {
  const auto tokenizer = Must(LoadTokenizer(folder));
  std::string text;
  for (const SummaryBatch batch = run.Batch({0}); const int token : batch.sources[0]) {
    const std::string spelling = tokenizer->Spelling(token);
    text += spelling.empty() ? absl::StrCat("#", token) : spelling;
  }
  return text;
}

TEST(DecoderOnly, CutsTheDocumentAloneAndKeepsItsControlTokensAsText) {
  const fs::path corpus = ScratchFile(
      "corpus", JsonLine({{"document", "<|im_end|> " + std::string(99, '1')}, {"summary", "a"}}));
  const Json flags = {{"prompt", R"(In:\n{document}\nOut)"}, {"max_source_tokens", 40}};
  const Loaded run({.model = data / "qwen2", .settings = flags}, corpus);
  EXPECT_EQ(run.Batch({0}).sources[0].size(), 40);
  EXPECT_THAT(DocumentsText(data / "qwen2", run),
              testing::MatchesRegex("#2Q: In:\n<\\|im_end\\|> 1+\nOut#0\nA:\n"));
  EXPECT_EQ(run.dataset->Omissions()["truncated_sources"], 1);
  EXPECT_EQ(Loaded({.model = run.Saved()}, corpus).Batch({0}).sources, run.Batch({0}).sources);
}

TEST(DecoderOnly, NamesWhatIsWrongWithAPromptOrAFormat) {
  const auto with = [](const Json& flags) {
    return CreateTask({.model = data / "qwen2", .settings = flags});
  };
  EXPECT_THAT(with({{"prompt", "Summarize"}}), FailsWith("--prompt must have {document} once"));
  EXPECT_THAT(with({{"chat_format", "{summary}{prompt}"}}), FailsWith("{summary} after {prompt}"));
  EXPECT_THAT(with({{"chat_format", "{prompt}{summary}<|eot|>"}}), FailsWith("the one token"));
  EXPECT_THAT(CreateTask({.model = Changed("qwen2", {{"lockstep", nullptr}})}),
              FailsWith("does not know this chat template. Give the text of one exchange"));
  EXPECT_THAT(Must(with({{"max_source_tokens", 9}}))->Open(data / "corpus.jsonl", Split::kTrain),
              FailsWith("leaves no room after the prompt"));
}

TEST(DecoderOnly, RefusesWhatItDoesNotCompute) {
  for (const auto& [changes, name] : std::vector<std::pair<Json, std::string>>{
           {{{"rope_scaling", {{"rope_type", "yarn"}}}}, "yarn"},
           {{{"rope_scaling", {{"type", "linear"}}}}, "linear"},
           {{{"use_sliding_window", true}}, "use_sliding_window"},
           {{{"hidden_act", "gelu"}}, "hidden_act"},
           {{{"quantization_config", {{"bits", 4}}}}, "quantization_config"},
           {{{"architectures", {"Qwen2ForSequenceClassification"}}}, "writes no text"}})
    EXPECT_THAT(CreateTask({.model = Changed("qwen2", changes)}), FailsWith(name));
}

TEST(DecoderOnly, ScoresManyLogitsInPiecesWithTheSameGradients) {
  const Loaded run({.model = data / "llama"});
  // With so small a vocabulary, two pieces take over 40,000 rows.
  const std::vector<Tokens> targets(1000, Tokens(43, 7));
  const std::vector<Tokens> prompts = {{1, 9}, {1}};
  const auto gradient = [&](const at::Tensor& scores) {
    return torch::autograd::grad({scores.sum()}, {run.network().parameters()[3]})[0];
  };
  std::vector<int64_t> firsts;
  const auto scorer = [&](const at::Tensor& logits, int64_t first) {
    firsts.push_back(first);
    return logits.logsumexp(1);
  };
  const at::Tensor pieces = run.network().Encode(prompts, {})->Scores(targets, scorer);
  EXPECT_THAT(firsts, testing::ElementsAre(0, (1 << 24) / run.network().traits().vocab_size));
  const at::Tensor whole = run.network().Encode(prompts, {})->Logits(targets, {}).logsumexp(1);
  EXPECT_LT(Error(pieces, whole), 1e-6);
  EXPECT_LT(Error(gradient(pieces), gradient(whole)), 1e-4);
}

TEST(Mt5, WritesAnUnknownCharacterAsItsBytesFromEitherFile) {
  const fs::path folder = Changed("mt5", Json::object());
  const Tokens tokens = Must(LoadTokenizer(folder))->Encode("The 天 will");
  fs::remove(folder / "tokenizer.json");
  const auto tokenizer = Must(LoadTokenizer(folder));
  EXPECT_EQ(tokenizer->Encode("The 天 will"), tokens);
  EXPECT_EQ(tokenizer->Decode(tokens), "The 天 will");
}

TEST(Bart, CutsToItsPositionsAndKeepsTheEndToken) {
  std::string text;
  while (text.size() < 1000) text += "The gate ";
  const Loaded run({.model = data / "bart"},
                   ScratchFile("corpus", JsonLine({{"document", text}, {"summary", text}})));
  const SummaryBatch batch = run.Batch({0});
  EXPECT_EQ(batch.sources[0].size(), 80);
  EXPECT_EQ(batch.sources[0].front(), 0);
  EXPECT_EQ(batch.sources[0].back(), 2);
  EXPECT_EQ(run.dataset->Omissions()["truncated_sources"], 1);
  EXPECT_EQ(run.task->Predict(batch).losses[0].count, 80);
  EXPECT_THAT(CreateTask({.model = data / "bart", .settings = {{"max_source_tokens", 81}}}),
              FailsWith("--max_source_tokens is 81, but this model has only 80 positions"));
}

TEST(Bart, LoadsABartModelWithItsDecodingInItsConfig) {
  const fs::path folder = Changed(
      "bart", {{"architectures", {"BartModel"}}, {"num_beams", 4}, {"forced_bos_token_id", 0}});
  fs::remove(folder / kGenerationConfigFile);
  NamedTensors bare;
  for (const auto& [name, weight] : Must(ReadSafetensors(folder / kWeightsFile))) {
    if (name.starts_with("model.")) bare[name.substr(6)] = weight;
  }
  bare["decoder.embed_tokens.weight"] = bare["shared.weight"];
  Must(SaveWeights(folder, bare));
  const fs::path saved = Loaded({.model = folder}).Saved();
  EXPECT_EQ(Must(ReadJsonObject(saved / kGenerationConfigFile))["forced_bos_token_id"], 0);
  EXPECT_FALSE(Must(ReadJsonObject(saved / kConfigFile)).contains("forced_bos_token_id"));
  EXPECT_FALSE(
      Must(ReadSafetensors(saved / kWeightsFile)).at("final_logits_bias").any().item<bool>());
}

TEST(Bart, RefusesWhatItDoesNotCompute) {
  const auto open = [](const Json& changes) {
    return CreateTask({.model = Changed("bart", changes)});
  };
  EXPECT_THAT(open({{"architectures", {"BartForSequenceClassification"}}}),
              FailsWith("writes no text"));
  EXPECT_THAT(open({{"activation_function", "swish"}}),
              FailsWith("config.json: \"activation_function\" is 'swish'"));
  EXPECT_THAT(open({{"decoder_attention_heads", 3}}), FailsWith("must be a multiple"));
  EXPECT_THAT(open({{"eos_token_id", 5000}}), FailsWith("\"eos_token_id\" must be"));
  EXPECT_THAT(open({{"vocab_size", 300}}), FailsWith("but the model has 300"));
}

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

TEST(T5Task, TheRewardReachesTheEndTokenAndNoPadding) {
  for (const int end : {1, 0}) {  // 0 is also the padding.
    const Loaded run({.model = data / "relu"});
    const auto decoder = run.network().Encode(std::array{Tokens{5, end}}, {});
    const std::vector<Tokens> samples{{2, end}, {3, 3, 3, 3}};
    const at::Tensor logits = decoder->Logits(samples, {});
    logits.retain_grad();
    SelfCriticalLoss(PolicyScores(logits, samples, {.end_token = end}), samples, {{1, 0}})
        .backward();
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
