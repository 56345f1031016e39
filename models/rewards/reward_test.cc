#include "models/rewards/reward.h"

#include "base/file.h"
#include "base/testing/scratch_folder.h"
#include "eval/metrics/custom_metric.h"
#include "models/rewards/text_measures.h"

namespace lockstep {
namespace {

using testing::ElementsAre;

const std::vector<std::string> references{"c b a"};

const bool has_own =
    RegisterMetric({"repetition", [](auto, auto) { return Tally{3, 4}; }, true}) &&
    RegisterReward({"source_bytes", [](const RewardInput& in) { return in.source.size(); }});

double Total(std::string_view mix, std::string_view output, const RewardContext& context = {}) {
  return Must(Must(Reward::Parse(mix, context)).Of({"source", references, output})).total;
}

TEST(Reward, IsAWeightedMeanLessItsPenalties) {
  EXPECT_NEAR(Total("rougeL", "a b c"), 1.0 / 3, 1e-12);
  EXPECT_NEAR(Total("rouge1:3,rouge2", "a b c"), 0.75, 1e-12);
  EXPECT_NEAR(Total("rouge1, rouge2:1, rouge1 : 2, length:-2", "a b c"), 0.75 - 0.5, 1e-12);
  EXPECT_EQ(Total("length:-2", "a b c d e!"), -4);
  const Reward watched = Must(Reward::Parse("rouge1,length:0", {}));
  EXPECT_THAT(watched.names(), ElementsAre("rouge1", "length"));
  EXPECT_THAT(Must(watched.Of({"", references, "x"})).parts, ElementsAre(0, 0.2));
  for (const char* mix : {"", "bleu", "rouge1:nan", "rouge1:inf", "rouge1,"})
    EXPECT_THAT(Reward::Parse(mix, {}), FailsWith("expected one of"));
  EXPECT_THAT(Reward::Parse("rouge1:0", {}), FailsWith("all its weights are 0"));
  EXPECT_THAT(Reward::Parse("support", {.is_of_speech = true}), FailsWith("a recognizer has none"));
}

TEST(Reward, CountsErrorsAsTheScorerDoes) {
  EXPECT_EQ(Total("wer", "c a a a"), -2);
  EXPECT_EQ(Total("cer", "c a a a"), -3);
  EXPECT_EQ(Total("wer", "C, b A.", {.score_rules = {.whisper_basic = true}}), 0);
}

TEST(Reward, PutsUsersNamesFirstAndShowsThemTheSource) {
  EXPECT_EQ(Total("repetition", ""), -0.75);
  EXPECT_EQ(Total("source_bytes", ""), 6);
  EXPECT_TRUE(Must(Reward::Parse("rouge1,source_bytes", {})).reads_sources());
  EXPECT_FALSE(Must(Reward::Parse("rouge1,wer", {})).reads_sources());
}

TEST(Reward, KnowsWhenRougeCannotSeeAReference) {
  const std::vector<std::string> russian{"да"};
  EXPECT_FALSE(Must(Reward::Parse("rougeL,length", {})).CanBeEarned(russian));
  EXPECT_TRUE(Must(Reward::Parse("rougeL,length", {})).CanBeEarned(references));
  EXPECT_TRUE(Must(Reward::Parse("wer,rougeL:-1", {})).CanBeEarned(russian));
}

TEST(TextMeasures, RepetitionCountsRunsOfThreeWords) {
  EXPECT_EQ(Repetition({.output = ""}), 0);
  EXPECT_EQ(Repetition({.output = "the cat and the dog"}), 0);
  EXPECT_EQ(Repetition({.output = "We do it. we do it"}), 0.25);
  EXPECT_EQ(Repetition({.output = "好好好好"}), 0.5);
}

TEST(TextMeasures, SupportFindsNamesAndNumbersInTheSource) {
  const std::vector<std::string> said{"Prices rose."};
  const auto support = [&](std::string_view output) {
    return Support(
        {"#Person1#: Zoë paid 1,200 for BERT, and 3.5 more as prices rose. Mark, mark it.", said,
         output});
  };
  EXPECT_EQ(support("They paid. Prices rose, I think."), 1);
  EXPECT_EQ(support("#Person1# says ZOË's Bert cost 1200 and 3.5."), 1);
  EXPECT_EQ(support("#Person2# paid 5.3"), 0);
  EXPECT_EQ(support("Mark and Émile paid 1,200 or 200. Prices rose."), 0.5);
}

absl::StatusOr<Reward::Value> Ask(const std::string& command, const std::string& source = "s") {
  const Reward reward = Must(Reward::Parse("command", {.command = command, .command_timeout = 1}));
  RETURN_IF_ERROR(reward.Of({source, references, "first"}).status());
  return reward.Of({source, references, "second"});
}

TEST(RewardProgram, LivesOnAndGetsUsersTextAsData) {
  const std::filesystem::path log = ScratchFolder() / "requests";
  const std::string source = "$(exit 3) `x` \"é\"\n\\n\u2028" + std::string(300'000, 'a');
  const std::string command =
      absl::StrCat(R"(n=0; while read -r line; do printf '%s\n' "$line" >)", log.string(),
                   R"(; printf ' %s.5e0\r\n' $((n += 1)); done)");
  EXPECT_EQ(Must(Ask(command, source)).total, 2.5);
  const std::string line = Must(ReadFile(log));
  EXPECT_TRUE(std::ranges::all_of(line, [](unsigned char byte) { return byte < 128; }));
  EXPECT_EQ(Must(ParseJsonObject(line)),
            (Json{{"source", source}, {"references", references}, {"output", "second"}}));
}

TEST(RewardProgram, NamesEachWayOfFailing) {
  const std::string large(300'000, 'a');
  EXPECT_THAT(Ask("no-such-program", large), FailsWith("failed with exit code 127"));
  EXPECT_THAT(Ask("read x; echo 1"), FailsWith("exited before it had answered"));
  EXPECT_THAT(Ask("read x; echo 1"), FailsWith("The text to judge was 'second'"));
  EXPECT_THAT(Ask("read x; kill -9 $$"), FailsWith("was ended by signal 9"));
  EXPECT_THAT(Ask("while read x; do printf 1; done"), FailsWith("not answered within --timeout=1"));
  EXPECT_THAT(Ask("exec sleep 60", large), FailsWith("not answered within"));
  EXPECT_THAT(Ask("while read x; do printf '1\\n2\\n'; done"), FailsWith("after its answer"));
  EXPECT_THAT(Ask("exec cat /dev/zero"), FailsWith("no finite number"));
  EXPECT_THAT(Ask("while read x; do echo 1e39; done"), FailsWith("must lie between"));
  for (const std::string answer : {"", "nan", "-inf", "1e999", "0,5", "True", "tensor 0.5"})
    EXPECT_THAT(Ask("while read x; do echo " + answer + "; done"), FailsWith("no finite number"));
}

TEST(RewardProgram, ATrialFindsALateSecondAnswerAndLeavesNothingRunning) {
  const auto trial = [](const std::string& command) {
    return Must(Reward::Parse("command", {.command = command})).Try({"", references, ""});
  };
  EXPECT_THAT(trial("while read x; do echo 777; sleep 0.1; echo 1; done"),
              FailsWith("after its answer"));
  const std::string late = ScratchFolder() / "late";
  Must(trial("(sleep 1; touch " + late + ") >/dev/null & read x; echo 1"));
  sleep(2);
  EXPECT_FALSE(Exists(late));
}

TEST(RewardProgram, MustBeInTheMix) {
  EXPECT_THAT(Reward::Parse("rouge1", {.command = "true"}), FailsWith("rouge1,command:0.5"));
  EXPECT_THAT(Reward::Parse("command", {}), FailsWith("needs --rl_reward_command"));
}

}  // namespace
}  // namespace lockstep
