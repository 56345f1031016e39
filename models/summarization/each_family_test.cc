// What holds for every family of summarizers.

#include "data/tokenizers/pretrained.h"
#include "models/nn/autocast.h"
#include "models/nn/precision.h"
#include "models/summarization/summarizer_fixture.h"

namespace lockstep {
namespace {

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
    at::Tensor sums = at::zeros({std::ssize(run.task->terms(Split::kTrain))});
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

}  // namespace
}  // namespace lockstep
