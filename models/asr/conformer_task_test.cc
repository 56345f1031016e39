#include <ATen/CPUGeneratorImpl.h>

#include "base/scratch_folder.h"
#include "base/status.h"
#include "data/test_audio.h"
#include "models/map_here.h"
#include "models/registry.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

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
  EXPECT_THAT(counts, testing::ElementsAre(1, 2));
}

TEST_F(ConformerTaskTest, LeavesTheDefaultGeneratorUntouched) {
  const at::Tensor before = at::detail::getDefaultCPUGenerator().get_state();
  const auto dataset = Start(Corpus({{8000, "a b"}}));
  const auto batch = Must(dataset->Load(std::vector<int64_t>{0}, RandomKey(1)));
  task->Loss(*batch, RandomKey(1))[0].sum.backward();
  task->Predict(*batch);
  EXPECT_TRUE(before.equal(at::detail::getDefaultCPUGenerator().get_state()));
}

TEST_F(ConformerTaskTest, ALoadedFolderSavesTheSameBytes) {
  const fs::path folder = Saved();
  const auto loaded = Must(CreateTask({.model = folder}));
  Must(loaded->Initialize(RandomKey(2), MapHere));
  const fs::path copy = ScratchFolder();
  Must(loaded->Save(copy));
  for (const char* name : {"config.json", "characters.json", "model.safetensors"}) {
    EXPECT_TRUE(Must(ReadFile(copy / name)) == Must(ReadFile(folder / name))) << name;
  }
}

TEST_F(ConformerTaskTest, TheVocabularyCoversEverySlice) {
  const fs::path corpus = Corpus({{8000, "a"}, {8001, "b"}, {8002, "a"}, {8003, "z"}});
  EXPECT_EQ(Must(task->Open(corpus, Split::kTrain, {0, 2}))->id(1), "clip8002");
  EXPECT_EQ(Must(task->Open(corpus, Split::kTrain, {1, 2}))->id(1), "clip8003");
  EXPECT_THAT(task->Open(corpus, Split::kTrain, {4, 5}),
              FailsWith("fewer records than --data_slices=5"));
}

TEST_F(ConformerTaskTest, RefusesToTrainOnUnknowns) {
  EXPECT_THAT(
      Must(CreateTask({.model = Saved()}))->Open(Corpus({{16'000, "hello"}}), Split::kTrain),
      FailsWith("100.0% of the tokens"));
}

TEST_F(ConformerTaskTest, RefusesWhatItCannotBuild) {
  const auto from_config = [](std::string_view text) {
    return CreateTask({.model = ScratchFile("config.json", text).parent_path()});
  };
  EXPECT_THAT(from_config(R"({"model_type": "lockstep-conformer", "format_version": 2})"),
              FailsWith("needs a newer"));
  EXPECT_THAT(from_config(R"({"model_type": "whisper"})"),
              FailsWith("config.json: the model type 'whisper'"));
  EXPECT_THAT(CreateTask({.model = "conformer"}), FailsWith("conformer-base, conformer-tiny"));
  EXPECT_THAT(CreateTask({.model = "conformer-tiny", .model_options = "depth=2"}),
              FailsWith("unknown name 'depth'"));
  EXPECT_THAT(CreateTask({.model = "conformer-tiny", .model_options = "heads=5"}),
              FailsWith("multiple of twice"));
}

}  // namespace
}  // namespace lockstep
