#include "trainer/checkpoint/model_average.h"
#include "trainer/store/memory_advice.h"
#include "trainer/tests/toy_run.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

at::Tensor Tied(const fs::path& folder) {
  return Must(ReadSafetensors(folder / kWeightsFile)).at("tied");
}

TEST_F(ToyRun, KeepsTheLastAndTheBestAndAveragesThose) {
  toy.dev_factor = -100;
  options.saving.interval = {.steps = 1};
  Must(Train(2));
  EXPECT_THAT(Checkpoints(), ElementsAre("step-11", "step-12", "step-3", "step-6"));
  const CheckpointFolder saved(options.out);
  EXPECT_TRUE(Tied(options.out / "best").equal(Tied(saved.Of(3))));
  EXPECT_TRUE(Tied(options.out / "final").equal(Tied(saved.Of(12))));
  EXPECT_TRUE(Tied(options.out / "average").equal((Tied(saved.Of(3)) + Tied(saved.Of(6))) / 2));
  EXPECT_FALSE(Has("average/state.json"));

  Must(WriteJson(options.out / "final/config.json", {{"model_type", "other"}}));
  EXPECT_THAT(AverageModels(std::vector{saved.Of(3), options.out / "final"}, options.out / "mean"),
              FailsWith("final: its config.json is not that of the first model"));
}

TEST_F(ToyRun, PublishesAndEvaluatesTheMovingAverage) {
  Must(Train());
  const at::Tensor trained = Tied(options.out / "final");
  const Json plain = Records().back();
  options.out = ScratchFolder();
  options.step.update.ema_decay = 0.9;
  Must(Train());
  EXPECT_FALSE(Tied(options.out / "final").equal(trained));
  EXPECT_NE(Records().back()["loss"], plain["loss"]);
  EXPECT_TRUE(Must(ReadSafetensors(options.out / "checkpoints/step-12" / kOptimizerFile))
                  .at("trained.tied")
                  .equal(trained));
}

TEST_F(ToyRun, CatchesRanksThatHaveParted) {
  hook.body = [](int64_t step, Task& task, int rank) {
    if (step == 4 && rank == 2) task.module().named_parameters()["tied"].data()[0][0] += 1e-6;
  };
  EXPECT_THAT(Train(3), FailsWith("step 6: ranks 0 and 2 differ in their weights"));
  options.step.replica_check_every = 5;
  EXPECT_THAT(Train(3), FailsWith("step 5: ranks 0 and 2 differ in their weights"));
  EXPECT_THAT(Checkpoints(), ElementsAre("step-3"));
}

TEST_F(ToyRun, HooksOfAShardedModelReadAndWriteWholeWeights) {
  hook.body = [](int64_t, Task& task, int) {
    const at::Tensor tied = task.module().named_parameters()["tied"];
    auto* values = tied.data_ptr<float>();
    values[0] = values[tied.numel() - 1] / 2;
  };
  const Files expected = UnbrokenResults();
  options.step.store.shards_model = true;
  Must(Train(3));
  EXPECT_TRUE(Has("dev_average"));
  EXPECT_EQ(Results(), expected);

  options.out = ScratchFolder();
  hook.body = [](int64_t step, Task& task, int rank) {
    if (step == 4 && rank == 2) task.module().named_parameters()["tied"].data()[0][0] += 1e-6;
  };
  EXPECT_THAT(Train(3), FailsWith("step 6: ranks 0 and 2 differ in their weights"));
}

TEST_F(ToyRun, AShardGroupMustDivideTheRanks) {
  options.step.store = {.shards_model = true, .shard_group_size = 2};
  EXPECT_THAT(Train(3), FailsWith("--shard_group_size is 2, which does not divide the 3 ranks"));
}

TEST(MemoryAdvice, NamesWhatWouldFit) {
  constexpr int64_t kGigabyte = 1'000'000'000;
  MemoryNeeds needs{.parameters = {.trained = kGigabyte}, .ranks = 4};
  EXPECT_EQ(needs.Advice(20 * kGigabyte), std::nullopt);
  EXPECT_THAT(
      needs.Advice(19 * kGigabyte).value_or(""),
      testing::AllOf(HasSubstr("needs 20 GB"), HasSubstr("With --shard_model it needs 5 GB.")));
  EXPECT_THAT(needs.Advice(4 * kGigabyte).value_or(""), HasSubstr("20 GB on all of them together"));
  needs.store = {.shards_model = true, .shard_group_size = 2};
  EXPECT_THAT(needs.Advice(6 * kGigabyte).value_or(""),
              HasSubstr("With --shard_group_size=0 it needs 5 GB."));
}

TEST_F(ToyRun, NeverSavesWeightsThatAreNotFinite) {
  hook.body = [](int64_t step, Task& task, int) {
    if (step == 4) task.module().named_parameters()["tied"].data().fill_(NAN);
  };
  EXPECT_THAT(Train(1, 5), FailsWith("step 5: the weights are not saved"));
  EXPECT_THAT(Checkpoints(), ElementsAre("step-3"));
  EXPECT_FALSE(Records().back()["suspects"].empty());
}

TEST_F(ToyRun, TheEpochsLossIsThatOfItsStepsSoFar) {
  toy.fit_weight = 0;
  Must(Train());
  std::map<int64_t, std::pair<double, double>> epochs;
  for (const Json& record : Records()) {
    if (record["split"] != "train") continue;
    auto& [sum, count] = epochs[record["epoch"]];
    sum += record["token_loss"].get<double>() * record["token_count"].get<double>();
    count += record["token_count"].get<double>();
    EXPECT_NEAR(record["epoch_loss"].get<double>(), sum / count, 1e-12);
  }
  EXPECT_GT(epochs.size(), 1);
}

TEST_F(ToyRun, TextStaysTextInTheReport) {
  toy.examples[0].reference = "<script>alert(1)</script>";
  toy.examples[0].hypothesis = "\"><img src=x> &amp;";
  Must(Train());
  const std::string page = Must(ReadFile(options.out / "report.html"));
  EXPECT_THAT(page, HasSubstr("<del>&lt;script&gt;alert(1)&lt;/script&gt;</del>\n"));
  EXPECT_THAT(page, HasSubstr(">&quot;&gt;&lt;img src=x&gt; &amp;amp;\n"));
  EXPECT_THAT(page, Not(HasSubstr("<img")));
  EXPECT_THAT(page, Not(HasSubstr("<script")));
  EXPECT_THAT(page, HasSubstr("<figcaption>dev wer"));
}

TEST_F(ToyRun, ADryRunLoadsAnEpochAndWritesNothing) {
  options.data_slices = 2;
  options.job.nproc = 1;
  ToyTask::loaded_examples = 0;
  testing::internal::CaptureStdout();
  Must(DryRun(options));
  EXPECT_THAT(testing::internal::GetCapturedStdout(), HasSubstr("20 examples (77 tokens)"));
  EXPECT_EQ(ToyTask::loaded_examples, 20);
  EXPECT_TRUE(hook.ids.empty());
  EXPECT_TRUE(fs::is_empty(options.out));
}

TEST_F(ToyRun, SlicesRefuseARepeatedIdAndACorpusThatChanges) {
  ToyTask::Options corpus = VariedToy(10);
  ToyTask first(corpus);
  TrainingData data = Must(TrainingData::Open(first, "list", 3));
  EXPECT_EQ(data.examples(), 10);
  first.options().examples[4].tokens = 2;
  EXPECT_THAT(data.Hold(0), IsOk());
  EXPECT_THAT(data.Hold(1), FailsWith("list has changed since the run started"));
  corpus.examples[8].id = 0;
  ToyTask second(corpus);
  EXPECT_THAT(TrainingData::Open(second, "list", 3), FailsWith("the id '0' is in slices 1 and 3"));
}

TEST_F(ToyRun, NothingOfTheUsersIsLost) {
  options.saving.interval = {.steps = 1};
  options.flags = "--log_every=1\n";
  const auto put = [&](const std::string& name) { Must(WriteFile(options.out / name, "{}")); };
  put("flags.txt");
  put("report.html");
  Must(Train(1, 4));
  for (const std::string& checkpoint : Checkpoints())
    put("checkpoints/" + checkpoint + "/notes.json");
  put("best/README.md");
  Must(Train());
  put("final/README.md");
  put("average/README.md");
  put("checkpoints/step-12/notes.json");
  Must(Train());
  for (const char* name :
       {"flags.txt.earlier", "report.html.earlier", "best/README.md", "final/README.md",
        "average/README.md", "checkpoints/step-4.kept/notes.json"})
    EXPECT_EQ(ReadFile(options.out / name).value_or(""), "{}") << name;
  EXPECT_FALSE(Has("checkpoints/step-4.kept/model.safetensors") || Has("average/notes.json") ||
               Has("report.html.2.earlier"));
}

TEST_F(ToyRun, StopsOnceItsFolderHasBeenRemoved) {
  hook.body = [&](int64_t step, Task&, int) {
    if (step != 3) return;
    fs::remove_all(options.out);
    Must(MakeFolder(options.out));
    Must(WriteFile(options.out / ".lock", ""));
  };
  EXPECT_THAT(Train(), FailsWith("another run may be there now"));
  EXPECT_EQ(std::distance(fs::directory_iterator(options.out), {}), 1);
}

TEST_F(ToyRun, AFailedStartLeavesNoFolder) {
  options.out /= "new";
  options.freeze = {"nothing"};
  EXPECT_THAT(Train(), FailsWith("--freeze"));
  EXPECT_FALSE(fs::exists(options.out));
}

TEST_F(ToyRun, ATaskWithoutExamplesIsRefused) {
  options.data_slices = 21;
  EXPECT_THAT(Train(), FailsWith("too few examples for --data_slices"));
  toy.examples.clear();
  options.data_slices = 1;
  EXPECT_THAT(Train(), FailsWith("has no examples"));
}

}  // namespace
}  // namespace lockstep
