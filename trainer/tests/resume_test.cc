// A run that is paused, killed or damaged ends with the files of one that was not.
#include <sys/wait.h>

#include "trainer/tests/toy_run.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

class Resume : public ToyRun {
 protected:
  // So from every place in an epoch, and from its edge.
  void ExpectTheSameAfterAPauseAtEachStep() {
    const Files expected = UnbrokenResults();
    for (int start = 0; !Has("final"); ++start)
      ASSERT_THAT(Train(start % 4 == 1 ? 2 + start % 3 : 1, 1), IsOk());
    EXPECT_EQ(Results(), expected);
  }

  // Each change to the disk from step 4 to the end meets `fault` in turn, in a process of its own.
  void ExpectTheSameAfterEachFault(absl::FunctionRef<int()> fault) {
    options.step.plan.max_steps = 5;
    options.selection = {.interval = {.steps = 2}, .keep_best = 1};
    options.saving.keep_last = 1;
    const Files expected = UnbrokenResults();
    Must(Train(1, 3));
    const fs::path paused = options.out;
    for (int spared = 0;; ++spared) {
      options.out = ScratchFolder();
      fs::copy(paused, options.out, fs::copy_options::recursive);
      if (RunsWithout(spared, fault)) {
        EXPECT_GT(spared, 50);
        return;
      }
      const std::optional<Checkpoint> latest = Must(CheckpointFolder(options.out).Latest());
      ASSERT_TRUE(latest && latest->step >= 3) << spared;
      ASSERT_THAT(Train(), IsOk()) << spared;
      ASSERT_EQ(Results(), expected) << spared;
      ASSERT_THAT(Checkpoints(), testing::ElementsAre("step-5")) << spared;
    }
  }

  bool RunsWithout(int spared, absl::FunctionRef<int()> fault) {
    fflush(nullptr);
    const pid_t child = fork();
    if (child == 0) {
      SetFileFaultForTesting([&](const fs::path&) { return spared-- > 0 ? 0 : fault(); });
      const absl::Status status = Train();
      // A fault must show, and name its file.
      const bool named = testing::Value(std::string(status.message()),
                                        testing::ContainsRegex("/.*: cannot .*No space"));
      _exit(status.ok() && spared >= 0 ? 0 : named ? 1 : 2);
    }
    int status = 0;
    waitpid(child, &status, 0);
    EXPECT_TRUE(WIFSIGNALED(status) || WEXITSTATUS(status) < 2) << spared;
    return status == 0;
  }
};

TEST_F(Resume, KeepsTheMovingAverageTheNoiseAndTheLossScale) {
  toy.fit_weight = 20;
  options.step.precision = Precision::kFp16;
  options.step.loss_scale_window = 2;
  options.step.update.gradient_noise = 0.1;
  options.step.update.ema_decay = 0.8;
  ExpectTheSameAfterAPauseAtEachStep();
  EXPECT_THAT(Json(Records()).dump(),
              testing::AllOf(HasSubstr(R"("skipped":true)"), HasSubstr(R"("skipped":false)")));
}

TEST_F(Resume, KeepsPlateausAndEarlyStopping) {
  toy.dev_factor = -100;
  options.step.update.optimizer.kind = OptimizerKind::kAdafactor;
  options.step.update.schedule = {
      .learning_rate = 0.02, .warmup_steps = 0, .decay = Decay::kPlateau, .plateau_patience = 1};
  options.selection = {.interval = {.steps = 2}, .patience = 3};
  ExpectTheSameAfterAPauseAtEachStep();
  const std::vector<Json> records = Records();
  EXPECT_EQ(records.back()["step"], 8);
  EXPECT_EQ(records[records.size() - 2]["learning_rate"], 0.01);
}

TEST_F(Resume, GoesOnWithinASlice) {
  options.data_slices = 3;
  options.step.plan = {.micro_batches = 2, .max_epochs = 2};
  options.step.precision = Precision::kBf16;
  options.step.update.optimizer.kind = OptimizerKind::kSgd;
  options.freeze = {"branch"};
  ExpectTheSameAfterAPauseAtEachStep();
  EXPECT_EQ(Records().front()["slice"], 1);
  EXPECT_THAT(Json(Records()).dump(), HasSubstr(R"("slice":3)"));
}

TEST_F(Resume, LoadsNothingOfTheStepsBefore) {
  options.dev_corpus = "";
  options.step.plan = {.micro_batches = 3, .max_epochs = 1};
  Must(Train(1, 2));
  const size_t before = hook.ids.size();
  ToyTask::loaded_examples = 0;
  Must(Train());
  EXPECT_EQ(ToyTask::loaded_examples, 20 - before);
  EXPECT_EQ(std::set(hook.ids.begin(), hook.ids.end()).size(), 20);
}

TEST_F(Resume, SurvivesAFullDisk) {
  ExpectTheSameAfterEachFault([] { return ENOSPC; });
}

TEST_F(Resume, SurvivesAKill) {
  ExpectTheSameAfterEachFault([] { return raise(SIGKILL); });
}

TEST_F(Resume, FallsBackFromADamagedCheckpoint) {
  options.selection.keep_best = 1;
  const Files expected = UnbrokenResults();
  for (const char* name : {"model.safetensors", "optimizer.safetensors", "state.json",
                           "checksums.json", "config.json"}) {
    for (const std::string_view damage : {"flip", "cut", "remove"}) {
      options.out = ScratchFolder();
      Must(Train(1, 9));
      const fs::path file = options.out / "checkpoints/step-9" / name;
      std::string bytes = Must(ReadFile(file));
      bytes[bytes.size() / 2] ^= 1;
      Must(WriteFile(file, damage == "cut" ? bytes.substr(0, bytes.size() / 2) : bytes));
      if (damage == "remove") fs::remove(file);
      testing::internal::CaptureStderr();
      EXPECT_THAT(Train(), IsOk());
      EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("step-9 is damaged: "))
          << name << damage;
      EXPECT_EQ(Results(), expected) << name << damage;
      EXPECT_TRUE(Has("checkpoints/step-9.damaged"));
    }
  }
}

TEST_F(Resume, NeverStartsAfreshOverWhatIsThere) {
  Must(Train(1, 3));
  const fs::path listing = options.out / "checkpoints/step-3/checksums.json";
  Must(WriteJson(listing, {{"format_version", 2}}));
  EXPECT_THAT(Train(), FailsWith("format version 2 needs a newer Lockstep"));
  Must(WriteFile(listing, "{"));
  EXPECT_THAT(Train(), FailsWith("every checkpoint in"));
  fs::remove_all(options.out / "checkpoints");
  EXPECT_THAT(Train(), FailsWith("best is from an earlier run"));
  EXPECT_EQ(Records().size(), 4);
}

TEST_F(Resume, AFailedReadIsNoDamageAndPrunesNothing) {
  options.saving = {.interval = {.steps = 1}, .keep_last = 100};
  Must(Train(1, 4));
  const fs::path state = options.out / "checkpoints/step-4/state.json";
  fs::remove(state);
  fs::create_directory(state);
  EXPECT_THAT(Train(), FailsWith("state.json: cannot read"));
  Must(CheckpointFolder(options.out).Prune(1));
  EXPECT_THAT(Checkpoints(), testing::ElementsAre("step-1", "step-2", "step-3", "step-4"));
}

TEST_F(Resume, ALogWithoutACheckpointIsKept) {
  Must(WriteFile(options.out / "metrics.jsonl", "mine"));
  Must(Train(1, 1));
  EXPECT_EQ(Must(ReadFile(options.out / "metrics.jsonl.earlier")), "mine");
}

TEST_F(Resume, NamesWhatHasChanged) {
  options.recipe = {{"seed", "1"}};
  Must(Train(1, 2));
  options.recipe = {{"micro_batches", "4"}};
  EXPECT_THAT(Train(),
              FailsWith("--micro_batches: was its default, and is now '4'\n  --seed: was '1'"));
  options.recipe = {{"seed", "1"}};
  toy.examples[7].reference = "b";
  EXPECT_THAT(Train(), FailsWith("--train=: its texts or lengths"));
  toy.examples.pop_back();
  EXPECT_THAT(Train(), FailsWith("--dev=dev: had 20 examples, and now has 19"));
  options.step.plan.max_steps = 1;
  EXPECT_THAT(Train(), FailsWith("--max_steps: the run is past it"));
}

TEST_F(Resume, WarnsOfOtherKernels) {
  Must(Train(1, 1));
  options.job.threads = 2;
  testing::internal::CaptureStderr();
  // In children, so that this process starts no threads before later tests fork.
  Must(Train(2, 1));
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              testing::ContainsRegex("bits will differ.*--threads=1, and this is .*--threads=2"));
}

TEST_F(Resume, ASignalToAnyRankSavesAndPauses) {
  const Files expected = UnbrokenResults();
  int64_t saved = 0;
  for (int target = 0; const int signal : {SIGTERM, SIGINT, SIGUSR1}) {
    hook.body = [&](int64_t step, Task&, int rank) {
      // Also twice at once, and with the reader of the output gone.
      if (step == saved + 1 && rank == target)
        std::ranges::for_each(std::array{signal, signal, SIGPIPE}, raise);
    };
    ASSERT_THAT(Train(3), IsOk());
    saved += 2;
    ++target;
    EXPECT_EQ(Must(CheckpointFolder(options.out).Latest())->step, saved);
  }
  hook.body = nullptr;
  Must(Train());
  EXPECT_EQ(Results(), expected);
}

TEST_F(Resume, ClocksSaveAndPauseButChooseNothing) {
  const Files expected = UnbrokenResults();
  options.saving.time_limit_seconds = 1e-9;
  Must(Train(2));
  EXPECT_THAT(Checkpoints(), testing::ElementsAre("step-1"));
  options.saving = {.interval = {.seconds = 1e-9}, .keep_last = 100};
  Must(Train(2));
  EXPECT_EQ(Checkpoints().size(), 12);
  EXPECT_EQ(Results(), expected);
}

TEST_F(Resume, AFinishedRunStaysAsItIsOrIsExtended) {
  options.step.update.schedule.decay = Decay::kPlateau;
  options.step.update.schedule.plateau_patience = 0;
  toy.dev_factor = -100;
  const Files longer = UnbrokenResults();
  options.step.plan.max_steps = 7;
  Must(Train());
  const Files shorter = Results();
  Must(Train(2));
  EXPECT_EQ(Results(), shorter);
  options.step.plan.max_steps = 12;
  Must(Train(1, 1));
  EXPECT_TRUE(Has("final.earlier") && !Has("final"));
  Must(Train());
  EXPECT_EQ(Results().at("final/model.safetensors"), longer.at("final/model.safetensors"));
}

TEST_F(Resume, ASecondRunIsRefused) {
  absl::Status second;
  hook.body = [&](int64_t, Task&, int) { second = RunTraining(options); };
  Must(Train(1, 1));
  EXPECT_THAT(second, FailsWith("another run is writing to"));
}

}  // namespace
}  // namespace lockstep
