#include "trainer/run_flags.h"

#include <absl/strings/str_replace.h>
#include <gflags/gflags.h>

#include "base/program/command_line.h"
#include "base/testing/status_matchers.h"

namespace lockstep {
namespace {

class RunFlags : public testing::Test {
 protected:
  static void SetUpTestSuite() { DeclareRunFlags(); }

  static absl::StatusOr<RunOptions> With(const std::vector<std::string>& flags) {
    Must(SetFlags(flags));
    return RunOptionsFromFlags();
  }

 private:
  gflags::FlagSaver flags_;
};

TEST_F(RunFlags, ReachTheLoop) {
  const RunOptions options =
      Must(With({"--dev=d", "--time_limit=1m30s", "--keep_last=5", "--patience=4",
                 "--max_skipped_steps=7", "--replica_check_every=9"}));
  EXPECT_EQ(options.saving.time_limit_seconds, 90);
  EXPECT_EQ(options.saving.keep_last, 5);
  EXPECT_EQ(options.selection.patience, 4);
  EXPECT_EQ(options.step.max_skipped_steps, 7);
  EXPECT_EQ(options.step.replica_check_every, 9);
  EXPECT_THAT(options.recipe, testing::IsEmpty());
}

TEST_F(RunFlags, ReachTheUpdate) {
  const UpdateOptions update =
      Must(With({"--plateau_factor=0.25", "--adam_beta1=0.5", "--adam_beta2=0.75", "--momentum=0"}))
          .step.update;
  EXPECT_EQ(update.schedule.plateau_factor, 0.25);
  EXPECT_EQ(update.optimizer.adam_beta1, 0.5);
  EXPECT_EQ(update.optimizer.adam_beta2, 0.75);
  EXPECT_EQ(update.optimizer.momentum, 0);
}

TEST_F(RunFlags, ReachTheTask) {
  const RunOptions options =
      Must(With({"--source_field=s", "--id_field=i", "--data_root=r", "--skip_bad_records",
                 "--decoding_ctc_weight=0.5", "--rl_reward=rouge2", "--rouge_sentences=lines"}));
  const TaskOptions& task = options.task;
  EXPECT_EQ(nlohmann::json(task.settings), (nlohmann::json{{"source_field", "s"},
                                                           {"id_field", "i"},
                                                           {"data_root", "r"},
                                                           {"decoding_ctc_weight", 0.5},
                                                           {"rl_reward", "rouge2"}}));
  EXPECT_TRUE(task.skip_bad_records);
  EXPECT_FALSE(task.rouge.split_sentences);
  EXPECT_THAT(With({"--layer_drop=1"}), FailsWith("--layer_drop must be a number from 0 to 0.99"));
  EXPECT_THAT(SetFlags({"--window_seconds=1"}), FailsWith("unknown flag"));
}

TEST_F(RunFlags, AFamilysDefaultsGiveWayToTheUsers) {
  Must(SetFlags({"--clip_norm=5"}));
  SetUnlessGiven({{"clip_norm", 1}, {"learning_rate", 0.5}});
  const RunOptions options = Must(RunOptionsFromFlags());
  EXPECT_EQ(options.step.update.clip_norm, 5);
  EXPECT_THAT(options.recipe, testing::ElementsAre(testing::Pair("learning_rate", "0.5")));
}

TEST_F(RunFlags, ThoseOfAnotherModelAreRefused) {
  EXPECT_THAT(
      CreateTask(Must(With({"--max_new_tokens=5"})).task),
      FailsWith("--max_new_tokens does nothing for a model of the type lockstep-conformer"));
  EXPECT_THAT(CreateTask(Must(With({"--model=t5-tiny"})).task), IsOk());
  EXPECT_THAT(CreateTask(Must(With({"--new_vocabulary"})).task),
              FailsWith("--new_vocabulary does"));
}

TEST_F(RunFlags, ARunIsKnownByItsRecipeAndCorpora) {
  const std::string stored = Must(With({"--train=a", "--stop_after_steps=3"})).flags;
  Must(SetFlags({"--nproc=2", "--stop_after_steps=0"}));
  EXPECT_TRUE(DescribesThisRun(stored));
  // Release 1 had no such flag.
  EXPECT_TRUE(DescribesThisRun(absl::StrReplaceAll(stored, {{"--eval_precision=fp32\n", ""}})));
  for (const char* change : {"--train=b", "--seed=1"}) {
    const gflags::FlagSaver flags;
    Must(SetFlags({change}));
    EXPECT_FALSE(DescribesThisRun(stored)) << change;
  }
}

TEST_F(RunFlags, ASpaceThatAFlagfileLosesIsNoPartOfTheRecipe) {
  EXPECT_EQ(Must(With({"--prefix=summarize: "})).recipe.at("prefix"), "summarize:");
}

TEST_F(RunFlags, ARegisteredHookJoinsTheRun) {
  auto hook = std::make_unique<Hook>();
  const Hook* const registered = hook.get();
  RegisterHook(std::move(hook));
  EXPECT_THAT(Must(RunOptionsFromFlags()).step.hooks, testing::ElementsAre(registered));
}

}  // namespace
}  // namespace lockstep
