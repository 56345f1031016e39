// What every registered model must do. Each argument is a flagfile with a small --model and a
// --train of a few examples of unequal length, with paths from the flagfile's folder.

#include <gflags/gflags.h>

#include <numeric>

#include "base/program/command_line.h"
#include "base/testing/scratch_folder.h"
#include "base/text/lines.h"
#include "eval/replicas.h"
#include "trainer/conformance/flagfile_cases.h"
#include "trainer/run_flags.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;
using Flags = std::vector<std::string>;

// A flagfile may change these.
const Flags usual_flags = {"--max_steps=200", "--warmup_steps=10", "--learning_rate=0.003"};
// Several steps, with something for each of three ranks to do.
const Flags short_run = {"--max_steps=6", "--micro_batches=3", "--micro_batch_examples=1"};

RunOptions OptionsOf(const fs::path& flagfile, const std::vector<Flags>& overrides = {}) {
  fs::current_path(flagfile.parent_path());
  Must(SetFlags(usual_flags));
  Must(SetFlags({"--flagfile", flagfile, "--device=cpu", "--nproc=1", "--log_every=1"}));
  Must(SetFlags({"--dev", FlagText("train"), "--eval_every=1000000", "--stop_after_steps=0",
                 "--noshard_model"}));
  for (const Flags& flags : overrides) Must(SetFlags(flags));
  return Must(RunOptionsFromFlags());
}

// Hashes of the last model, and the last dev record.
std::map<std::string, uint64_t> Results(const fs::path& out) {
  Json last = Must(ParseJsonObject(Must(ReadLines(out / "metrics.jsonl")).back()));
  last.erase("timings");
  std::map<std::string, uint64_t> results = HashesOfFiles(out / "final");
  results["dev record"] = RandomKey(0).With(last.dump()).bits();
  return results;
}

std::vector<Json> TrainingRecords(const fs::path& out) {
  std::vector<Json> records;
  for (const std::string& line : Must(ReadLines(out / "metrics.jsonl")))
    records.push_back(Must(ParseJsonObject(line)));
  std::erase_if(records, [](const Json& record) { return record["split"] != "train"; });
  return records;
}

double DevLoss(const fs::path& out) {
  return Must(ParseJsonObject(Must(ReadLines(out / "metrics.jsonl")).back()))["loss"];
}

class Conformance : public testing::TestWithParam<fs::path> {
 protected:
  static fs::path Train(const std::vector<Flags>& overrides, fs::path out = ScratchFolder()) {
    RunOptions options = OptionsOf(GetParam(), overrides);
    options.out = out;
    Must(RunTraining(options));
    return out;
  }

 private:
  gflags::FlagSaver flags_;
};

TEST_P(Conformance, OverfitsABatch) {
  const fs::path out = Train({{"--micro_batches=1", "--dropout=0", "--label_smoothing=0"}});
  const double first = TrainingRecords(out).front()["loss"];
  EXPECT_LT(DevLoss(out), first / 10) << "the flagfile may set --max_steps and --learning_rate";
}

TEST_P(Conformance, IgnoresPadding) {
  const fs::path out = Train({short_run});
  TaskOptions trained = Must(RunOptionsFromFlags()).task;
  trained.model = out / "final";
  trained.model_options.clear();
  trained.new_vocabulary = false;
  const std::unique_ptr<Task> task = Must(CreateTask(trained));
  const std::unique_ptr<Dataset> dataset = Must(task->Open(FlagText("train"), Split::kEvaluation));
  Must(InitializeTask(*task, RandomKey(0), *MakeSoloCommunicator()));
  const auto [shortest, longest] = std::ranges::minmax(dataset->lengths());
  ASSERT_LT(shortest, longest) << "the corpus needs examples of unequal length";

  const at::NoGradGuard no_grad;
  const auto predict = [&](std::span<const int64_t> examples) {
    return task->Predict(*Must(dataset->Load(examples, RandomKey(0))));
  };
  const auto value = [](const LossSum& loss) {
    return loss.count > 0 ? loss.sum.item<double>() : 0;
  };
  std::vector<int64_t> all(dataset->lengths().size());
  std::iota(all.begin(), all.end(), 0);
  const Predictions together = predict(all);
  std::vector<double> sums(together.losses.size());
  std::vector<int64_t> counts(sums.size());
  for (const int64_t example : all) {
    const Predictions alone = predict({&example, 1});
    EXPECT_EQ(alone.texts.at(0), together.texts.at(example)) << dataset->id(example);
    for (size_t term = 0; term < sums.size(); ++term) {
      sums[term] += value(alone.losses.at(term));
      counts[term] += alone.losses[term].count;
    }
  }
  for (size_t term = 0; term < sums.size(); ++term) {
    EXPECT_EQ(together.losses[term].count, counts[term]);
    EXPECT_NEAR(value(together.losses[term]), sums[term], 1e-5 * std::abs(sums[term]));
  }
}

TEST_P(Conformance, HasNearlyTheSameLossInInt8AndBf16) {
  if (!Must(FamilyOf(OptionsOf(GetParam()).task.model))->has_portable_bits) GTEST_SKIP();
  const auto dev_loss = [](const char* precision) {
    const gflags::FlagSaver flags;
    return DevLoss(Train({short_run, {"--eval_precision", precision}}));
  };
  const double exact = dev_loss("fp32");
  for (const char* precision : {"int8", "bf16"}) {
    const double rounded = dev_loss(precision);
    EXPECT_NE(rounded, exact) << precision;
    // Some cases know their corpus by heart, and have a loss near 0.
    EXPECT_NEAR(rounded, exact, std::max(0.05 * exact, 0.01)) << precision;
  }
}

TEST_P(Conformance, ResumesExactly) {
  const fs::path paused = Train({short_run, {"--stop_after_steps=3"}});
  ASSERT_FALSE(Exists(paused / "final"));
  EXPECT_EQ(Results(Train({short_run}, paused)), Results(Train({short_run})));
}

TEST_P(Conformance, GivesTheSameBitsOnOneAndThreeRanks) {
  EXPECT_EQ(Results(Train({short_run, {"--nproc=3"}})), Results(Train({short_run})));
}

TEST_P(Conformance, GivesTheSameBitsWithAShardedModel) {
  if (!tests_sharding) GTEST_SKIP();
  // Two ranks have unequal work in a step of three micro-batches, and two of five have none.
  const Flags flags = {"--eval_every=2", "--ema_decay=0.9", "--gradient_noise=0.001",
                       "--bucket_mb=0.01"};
  const fs::path alone = Train({short_run, flags});
  const fs::path out = ScratchFolder();
  for (const char* ranks : {"--nproc=2", "--nproc=5"})
    Train({short_run, flags, {ranks, "--shard_model", "--stop_after_steps=2"}}, out);
  Train({short_run, flags, {"--nproc=3", "--shard_model", "--recompute_activations"}}, out);
  EXPECT_EQ(Results(out), Results(alone));
  for (const char* model : {"best", "average"})
    EXPECT_EQ(HashesOfFiles(out / model), HashesOfFiles(alone / model)) << model;
  for (const char* file :
       {"checkpoints/step-6/optimizer.safetensors", "dev_average/hypotheses.jsonl"})
    EXPECT_TRUE(Must(ReadFile(out / file)) == Must(ReadFile(alone / file))) << file;
}

TEST_P(Conformance, LearnsWithLoraAndResumesExactlyOnOtherRanks) {
  if (!tests_lora) GTEST_SKIP();
  const fs::path trained = Train({short_run}) / "final";
  const std::vector<Flags> flags = {
      short_run,
      LoraFlags(FlagText("model"), trained),
      {"--eval_every=2", "--learning_rate=0.003", "--warmup_steps=0"}};
  const auto train = [&](const Flags& more, const fs::path& out = ScratchFolder()) {
    std::vector<Flags> all = flags;
    all.push_back(more);
    return Train(all, out);
  };
  const fs::path alone = train({});
  const fs::path resumed =
      train({"--nproc=3"}, train({"--nproc=2", "--shard_model", "--stop_after_steps=3"}));
  EXPECT_EQ(Results(resumed), Results(alone));
  for (const char* model : {"best", "average"})
    EXPECT_EQ(HashesOfFiles(resumed / model), HashesOfFiles(alone / model)) << model;
  EXPECT_FALSE(Exists(alone / "checkpoints/step-6/model.safetensors"));
  // A run that has no steps left writes best/ again, from a checkpoint.
  const auto best = HashesOfFiles(alone / "best");
  EXPECT_EQ(HashesOfFiles(train({}, alone) / "best"), best);

  const Flags at_rest = {"--max_steps=1", "--learning_rate=0"};
  const double tuned = DevLoss(alone);
  EXPECT_LT(tuned, DevLoss(train(at_rest)));
  Flags merged = at_rest;
  merged.insert(merged.end(), {"--model", alone / "final", "--nonew_vocabulary"});
  EXPECT_NEAR(DevLoss(train(merged)), tuned, 1e-4 * tuned);
}

TEST_P(Conformance, TrainsOnARewardWithALeashAlikeOnAnyRanks) {
  if (!tests_rewards) GTEST_SKIP();
  const fs::path trained = Train({short_run}) / "final";
  const Flags reward = {"--rl_weight=0.9", "--rl_samples=2",   "--rl_kl=0.1",
                        "--max_steps=3",   "--warmup_steps=0", "--rl_reward=length,cer:0.1"};
  Flags with_lora = LoraFlags(FlagText("model"), trained);
  with_lora.emplace_back("--rl_nbest");
  for (const Flags& variant : {Flags{"--rl_baseline=group"}, with_lora}) {
    const gflags::FlagSaver flags;
    const fs::path alone = Train({short_run, reward, variant});
    const fs::path resumed = Train(
        {short_run, reward, variant, {"--nproc=3"}},
        Train(
            {short_run, reward, variant, {"--nproc=2", "--shard_model", "--stop_after_steps=2"}}));
    EXPECT_EQ(Results(resumed), Results(alone));
    const std::vector<Json> steps = TrainingRecords(alone);
    EXPECT_NEAR(steps.front()["kl_loss"], 0, 1e-5);
    EXPECT_GT(std::abs(steps.back()["kl_loss"].get<double>()), 1e-5);
    EXPECT_EQ(steps.back()["skipped"], false);
  }
}

INSTANTIATE_TEST_SUITE_P(, Conformance, testing::ValuesIn(flagfiles), NameOfCase);

TEST(Registry, EveryFamilyHasAFlagfile) {
  std::set<std::string> covered;
  for (const fs::path& flagfile : flagfiles) {
    const gflags::FlagSaver flags;
    covered.insert(Must(FamilyOf(OptionsOf(flagfile).task.model))->model_type);
  }
  EXPECT_EQ(covered, RegisteredModelTypes());
}

}  // namespace
}  // namespace lockstep

int main(int argc, char** argv) {
  lockstep::DeclareRunFlags();
  return lockstep::RunTestsOnFlagfiles(argc, argv);
}
