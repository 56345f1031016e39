#include <ATen/CPUGeneratorImpl.h>

#include "base/status.h"
#include "base/testing/scratch_folder.h"
#include "data/audio/test_audio.h"
#include "models/asr/speech_dataset.h"
#include "models/io/model_folder.h"
#include "models/map_here.h"
#include "models/nn/autocast.h"
#include "models/registry.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::ElementsAre;

constexpr std::array<int64_t, 2> kBoth{0, 1};
constexpr const char* kGroupNorm = "models/asr/testdata/group";
constexpr const char* kLayerNorm = "models/asr/testdata/layer";

// Each clip is given by its number of samples and its text.
fs::path Corpus(const std::vector<std::pair<int, std::string>>& clips) {
  std::string lines;
  for (const auto& [samples, text] : clips) {
    const std::string audio = WriteAudio(ScratchFolder() / "clip.wav", Noise(samples));
    lines += JsonLine(
        {{"id", absl::StrCat("clip", samples)}, {"audio_filepath", audio}, {"text", text}});
  }
  return ScratchFile("list", lines);
}

class ConformerTaskTest : public testing::Test {
 protected:
  std::unique_ptr<Dataset> Start(const fs::path& corpus) {
    std::unique_ptr<Dataset> dataset = Must(task->Open(corpus, Split::kTrain));
    Must(task->Initialize(RandomKey(1), MapHere));
    return dataset;
  }

  fs::path Saved() {
    Start(Corpus({{16'000, "HELLO"}}));
    fs::path folder = ScratchFolder();
    Must(task->Save(folder));
    return folder;
  }

  std::unique_ptr<Task> task =
      Must(CreateTask({.model = "conformer-tiny", .model_options = "blocks=1,width=16"}));
};

TEST_F(ConformerTaskTest, ClipsTooShortForTheirTextAreNamedAndNotCounted) {
  // "aa" needs 3 frames. 2640 samples give just that, but not when sped up; 1360 give 1 at most.
  testing::internal::CaptureStderr();
  const auto dataset = Start(Corpus({{8000, "aa"}, {2640, "aa"}, {1360, "aa"}}));
  const std::string warning = testing::internal::GetCapturedStderr();
  EXPECT_THAT(warning,
              testing::HasSubstr("list:2: 'clip2640': 2 tokens on 2 frames when sped up\n"));
  EXPECT_THAT(warning, testing::HasSubstr("list:3: 'clip1360': 2 tokens on 1 frames\n"));

  const std::vector<int64_t> examples{0, 1, 2};
  std::set<int64_t> counts;
  for (int epoch = 0; epoch < 20; ++epoch) {
    const LossSum loss =
        task->Loss(*Must(dataset->Load(examples, RandomKey(epoch))), RandomKey(0))[0];
    EXPECT_EQ(loss.count, dataset->Counts(examples, RandomKey(epoch))[0]);
    EXPECT_TRUE(std::isfinite(loss.sum.item<double>()));
    counts.insert(loss.count);
  }
  EXPECT_THAT(counts, ElementsAre(1, 2));
}

TEST_F(ConformerTaskTest, TheVocabularyCoversEverySlice) {
  const fs::path corpus = Corpus({{8000, "a"}, {8001, "b"}, {8002, "a"}, {8003, "z"}});
  EXPECT_EQ(Must(task->Open(corpus, Split::kTrain, {0, 2}))->id(1), "clip8002");
  EXPECT_EQ(Must(task->Open(corpus, Split::kTrain, {1, 2}))->id(1), "clip8003");
  EXPECT_THAT(task->Open(corpus, Split::kTrain, {4, 5}),
              FailsWith("fewer records than --data_slices=5"));
}

TEST_F(ConformerTaskTest, AnotherCaseIsMappedAndUnknownsAreNeverTrained) {
  const fs::path folder = Saved();
  const fs::path corpus = Corpus({{16'000, "hello"}, {16'001, "hole!"}});
  const auto open = [&](TaskOptions options) {
    options.model = folder;
    task = Must(CreateTask(options));
    return task->Open(corpus, Split::kTrain);
  };
  EXPECT_THAT(open({}),
              AllOf(FailsWith("10% of the tokens"), FailsWith("list:2: 'clip16001': '!'")));
  EXPECT_EQ(Must(open({.skip_bad_records = true}))->lengths().size(), 1);
  EXPECT_EQ(Must(open({.settings = {{"normalize_text", "no_punctuation"}}}))->references(1)[0],
            "HOLE");
  EXPECT_EQ(task->text_rules()->Names(), "upper,no_punctuation");
  // A new vocabulary for cased text must not inherit the old one's case.
  EXPECT_EQ(Must(open({.new_vocabulary = true}))->references(0)[0], "hello");
}

TEST_F(ConformerTaskTest, AStoredModelKeepsItsCaseMapping) {
  const fs::path folder = Saved();
  const auto upper = [&] { return Must(CreateTask({.model = folder}))->text_rules()->Apply("ß"); };
  EXPECT_EQ(upper(), "SS");
  Json config = Must(ReadJsonObject(folder / kConfigFile));
  config.erase("full_case_mapping");
  Must(WriteJson(folder / kConfigFile, config));
  EXPECT_EQ(upper(), "ẞ");
}

TEST_F(ConformerTaskTest, ANewVocabularyKeepsTheEncoder) {
  const fs::path folder = Saved();
  const NamedTensors before = ParametersOf(task->module());
  task = Must(CreateTask({.model = folder, .new_vocabulary = true}));
  Start(Corpus({{16'000, "other letters"}}));
  for (const auto& [name, weight] : ParametersOf(task->module()))
    EXPECT_NE(weight.equal(before.at(name)), name.starts_with("output.")) << name;
}

TEST_F(ConformerTaskTest, EachLossHasItsOwnCount) {
  const fs::path corpus = Corpus({{8000, "ab"}, {1360, "aab"}});
  for (const auto& [unit, count] : {std::pair{"token", 3 + 4}, {"utterance", 2}}) {
    task = Must(CreateTask({.model = "conformer-joint-tiny",
                            .model_options = "blocks=1,width=16",
                            .settings = {{"attention_loss_per", unit}}}));
    const auto dataset = Start(corpus);
    EXPECT_THAT(dataset->Counts(kBoth, RandomKey(0)), ElementsAre(1, count));
    EXPECT_EQ(task->Loss(*Must(dataset->Load(kBoth, RandomKey(0))), RandomKey(0))[1].count, count);
  }
}

TEST_F(ConformerTaskTest, ClipsThatAreDecodedTogetherGetTheListsThatTheyGetAlone) {
  const fs::path corpus = Corpus({{6000, "abc"}, {14'000, "cabbage"}});
  for (const char* decoder : {"attention", "attention_rescoring"}) {
    task = Must(CreateTask({.model = "conformer-joint-tiny",
                            .model_options = "blocks=1,width=16",
                            .settings = {{"decoder", decoder}, {"nbest", 3}}}));
    const auto dataset = Start(corpus);
    const auto lists = [&](std::span<const int64_t> examples) {
      const at::NoGradGuard no_grad;
      return task->Predict(*Must(dataset->Load(examples, RandomKey(0)))).details;
    };
    const std::vector<Json> together = lists(kBoth);
    for (const int64_t clip : kBoth) {
      const Json alone = lists({&clip, 1}).at(0).at("nbest");
      ASSERT_EQ(alone.size(), 3);
      for (size_t i = 0; i < alone.size(); ++i) {
        const Json& beside = together[clip].at("nbest").at(i);
        EXPECT_EQ(beside["text"], alone[i]["text"]) << decoder;
        EXPECT_NEAR(beside["score"], alone[i]["score"], 1e-4) << decoder;
      }
    }
  }
}

TEST_F(ConformerTaskTest, RefusesWhatItCannotBuild) {
  const auto from_config = [](std::string_view text) {
    return CreateTask({.model = ScratchFile("config.json", text).parent_path()});
  };
  EXPECT_THAT(from_config(R"({"model_type": "lockstep-conformer", "format_version": 2})"),
              FailsWith("needs a newer"));
  EXPECT_THAT(from_config(R"({"model_type": "wavlm"})"),
              FailsWith("config.json: the model type 'wavlm'"));
  EXPECT_THAT(CreateTask({.model = "conformer"}),
              FailsWith("conformer-base, conformer-joint-base"));
  EXPECT_THAT(CreateTask({.model = "conformer-tiny", .settings = {{"decoder", "attention"}}}),
              FailsWith("no attention decoder"));
  EXPECT_THAT(CreateTask({.model = "conformer-tiny", .settings = {{"nbest", 2}}}),
              FailsWith("needs a --num_beams"));
  EXPECT_THAT(CreateTask({.model = kLayerNorm}), FailsWith("--new_vocabulary"));
  EXPECT_THAT(from_config(R"({"model_type": "wav2vec2", "add_adapter": true})"),
              FailsWith("add_adapter"));
  EXPECT_THAT(CreateTask({.model = "conformer-tiny", .model_options = "depth=2"}),
              FailsWith("unknown name 'depth'"));
  EXPECT_THAT(CreateTask({.model = "conformer-tiny", .model_options = "heads=5"}),
              FailsWith("multiple of twice"));
}

TEST(Wav2Vec2Task, OnlyListedTensorsMayBeMissing) {
  const auto load_without = [](const std::string& name) {
    const fs::path folder = ScratchFolder();
    fs::copy(kGroupNorm, folder);
    NamedTensors weights = Must(ReadSafetensors(folder / kWeightsFile));
    CHECK_EQ(weights.erase(name), 1);
    Must(SaveWeights(folder, weights));
    return Must(CreateTask({.model = folder}))->Initialize(RandomKey(0), MapHere);
  };
  testing::internal::CaptureStderr();
  EXPECT_THAT(load_without("wav2vec2.masked_spec_embed"), IsOk());
  EXPECT_THAT(testing::internal::GetCapturedStderr(), testing::HasSubstr("masked_spec_embed"));
  EXPECT_THAT(load_without("wav2vec2.encoder.layer_norm.bias"),
              FailsWith("layer_norm.bias: missing"));
}

TEST(Wav2Vec2Task, ReadsAFolderAsTransformersDoesOrSaysWhatDiffers) {
  const fs::path folder = ScratchFolder();
  fs::copy(kGroupNorm, folder);
  Must(MakeFolder(folder / "language_model"));
  Must(WriteJson(folder / "preprocessor_config.json", {{"sampling_rate", 8000}}));
  Must(WriteJson(folder / "tokenizer_config.json",
                 {{"do_lower_case", true}, {"unk_token", "absent"}}));
  testing::internal::CaptureStderr();
  const auto task = Must(CreateTask({.model = folder}));
  const auto dataset = Must(task->Open(Corpus({{16'000, "h?e"}}), Split::kEvaluation));
  Must(Must(CreateTask({.model = kGroupNorm, .new_vocabulary = true}))
           ->Open(Corpus({{16'000, "a |"}}), Split::kTrain));
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              AllOf(testing::HasSubstr("a language model"), testing::HasSubstr("do_lower_case"),
                    testing::HasSubstr("'|'")));
  EXPECT_THAT(
      dynamic_cast<SpeechBatch&>(*Must(dataset->Load({{0}}, RandomKey(0)))).targets[0].tokens,
      ElementsAre(9, 6));
  EXPECT_THAT(task->Open(Corpus({{16'000, "h?e"}}), Split::kTrain), FailsWith("'?'"));
  EXPECT_THAT(
      Must(CreateTask({.model = kGroupNorm}))->Open(Corpus({{16'000, "h <unk>"}}), Split::kTrain),
      IsOk());
}

TEST(Wav2Vec2Task, TrainsWhatIsNeitherFrozenNorDropped) {
  const auto task = Must(CreateTask(
      {.model = kGroupNorm, .settings = {{"mask_time_prob", 0.5}, {"layer_drop", 0.5}}}));
  const auto dataset = Must(task->Open(Corpus({{16'000, "hello"}, {9000, "a b"}}), Split::kTrain));
  Must(task->Initialize(RandomKey(0), MapHere));
  const auto batch = Must(dataset->Load(kBoth, RandomKey(0)));
  EXPECT_THAT(dynamic_cast<SpeechBatch&>(*batch).targets[0].tokens, ElementsAre(9, 6, 13, 13, 16));
  const NamedTensors weights = ParametersOf(task->module());
  EXPECT_FALSE(weights.at("wav2vec2.feature_extractor.conv_layers.0.conv.weight").requires_grad());
  int kept = 0;
  for (int key = 0; key < 40; ++key) {
    task->module().zero_grad();
    task->Loss(*batch, RandomKey(key))[0].sum.backward();
    kept += weights.at("wav2vec2.encoder.layers.1.layer_norm.bias").grad().defined() ? 1 : 0;
    EXPECT_GT(weights.at("wav2vec2.masked_spec_embed").grad().norm().item<double>(), 0);
  }
  EXPECT_NEAR(kept, 20, 9);
}

// With a clip of 1 s and one of 10 s.
class EverySpeechModel : public testing::TestWithParam<std::string> {
 protected:
  EverySpeechModel() {
    TaskOptions options{.model = GetParam(), .new_vocabulary = GetParam() == kLayerNorm};
    if (GetParam().starts_with("conformer")) {
      options.model_options = "blocks=1,width=16,feed_forward_width=16,subsampling_channels=4";
    } else {
      options.settings = {{"train_feature_encoder", true}, {"layer_drop", 0}};
    }
    task = Must(CreateTask(options));
    dataset = Must(task->Open(Corpus({{16'000, "a bb"}, {160'000, "some more"}}), Split::kTrain));
    Must(task->Initialize(RandomKey(1), MapHere));
    batch = Must(dataset->Load(kBoth, RandomKey(0)));
  }

  std::vector<at::Tensor> LossAndGradients() const {
    at::Tensor loss = at::zeros({});
    for (const LossSum& term : task->Loss(*batch, RandomKey(2))) loss = loss + term.sum;
    std::vector<at::Tensor> results = torch::autograd::grad({loss}, task->module().parameters());
    results.push_back(loss);
    return results;
  }

  const at::Tensor generator_state = at::detail::getDefaultCPUGenerator().get_state();
  std::unique_ptr<Task> task;
  std::unique_ptr<Dataset> dataset;
  std::unique_ptr<Batch> batch;
};

INSTANTIATE_TEST_SUITE_P(, EverySpeechModel,
                         testing::Values("conformer-tiny", "conformer-joint-tiny", kGroupNorm,
                                         kLayerNorm));

TEST_P(EverySpeechModel, AClipGivesTheSameAloneAndBesideALongOne) {
  const at::NoGradGuard no_grad;
  const auto logits = [&](const Batch& clips) {
    const auto& speech = dynamic_cast<const SpeechBatch&>(clips);
    return dynamic_cast<Recognizer&>(task->module())
        .Encode(speech.features, speech.lengths, std::nullopt)
        .logits[0];
  };
  const auto first = Must(dataset->Load(std::array{kBoth[0]}, RandomKey(0)));
  const at::Tensor alone = logits(*first);
  EXPECT_TRUE(alone.equal(logits(*batch).slice(0, 0, alone.size(0))));
  const Predictions both = task->Predict(*batch);
  const Predictions apart[] = {
      task->Predict(*first),
      task->Predict(*Must(dataset->Load(std::array{kBoth[1]}, RandomKey(0))))};
  EXPECT_THAT(both.texts, ElementsAre(apart[0].texts[0], apart[1].texts[0]));
  for (size_t i = 0; i < both.losses.size(); ++i)
    EXPECT_TRUE(both.losses[i].sum.allclose(apart[0].losses[i].sum + apart[1].losses[i].sum, 1e-5));
}

TEST_P(EverySpeechModel, PaddingChangesNeitherLossNorGradients) {
  const std::vector<at::Tensor> clean = LossAndGradients();
  const auto& speech = dynamic_cast<SpeechBatch&>(*batch);
  speech.features[0].slice(0, speech.lengths[0]).normal_(0, 1e30);
  const std::vector<at::Tensor> noisy = LossAndGradients();
  for (size_t i = 0; i < clean.size(); ++i) EXPECT_TRUE(clean[i].equal(noisy[i])) << i;
}

TEST_P(EverySpeechModel, LeavesTheDefaultGeneratorUntouched) {
  LossAndGradients();
  task->Predict(*batch);
  EXPECT_TRUE(generator_state.equal(at::detail::getDefaultCPUGenerator().get_state()));
}

TEST_P(EverySpeechModel, Bf16GivesNearlyTheSameLoss) {
  const at::Tensor exact = LossAndGradients().back();
  const Autocast autocast(at::kCPU, at::kBFloat16);
  EXPECT_TRUE(LossAndGradients().back().allclose(exact, 0.05));
}

TEST_P(EverySpeechModel, ALoadedFolderSavesTheSameBytes) {
  const fs::path folder = ScratchFolder();
  Must(task->Save(folder));
  const auto loaded = Must(CreateTask({.model = folder}));
  Must(loaded->Initialize(RandomKey(2), MapHere));
  const fs::path copy = ScratchFolder();
  Must(loaded->Save(copy));
  for (const fs::path& file : fs::directory_iterator(folder))
    EXPECT_TRUE(Must(ReadFile(copy / file.filename())) == Must(ReadFile(file))) << file;
}

}  // namespace
}  // namespace lockstep
