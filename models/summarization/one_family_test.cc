// What is particular to the language models, to mT5 and to BART.

#include "data/tokenizers/pretrained.h"
#include "models/summarization/summarizer_fixture.h"

namespace lockstep {
namespace {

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

}  // namespace
}  // namespace lockstep
