#include <gflags/gflags.h>

#include "base/program/command_line.h"
#include "base/testing/status_matchers.h"

DEFINE_bool(user_flag, false, "A user's own.");

namespace lockstep {
namespace {

enum class Tone { kLow, kHigh };

struct Options {
  double rate = 0.1;
  int count = 3;
  uint64_t seed = 0;
  bool loud = true;
  Tone tone = Tone::kLow;
  std::string prefix;
  int64_t beams = 1;
  int64_t hidden = 0;

  SettingGroups Settings() {
    return {{"Numbers",
             {{"rate", InRange(rate, 0, 1e30), "A number.", Setting::kFreeOnResume},
              {"count", InRange(count, 1, 9), "An integer."},
              {"seed", InRange(seed, 0, UINT64_MAX), "A seed."},
              {"hidden", InRange(hidden, 0, 9)}}},
            {"Others",
             {{"loud", loud, "A switch."},
              {"tone", OneOf(tone, {{"low", Tone::kLow}, {"high", Tone::kHigh}}), "A choice."}}},
            {"Stored",
             {{"prefix", prefix, "A text."}, {"beams", InRange(beams, 1, 9), "A width."}},
             Setting::kStored}};
  }
};

absl::StatusOr<Options> With(const std::vector<std::string>& flags) {
  Options options;
  DeclareFlags(options.Settings());
  const gflags::FlagSaver saver;
  RETURN_IF_ERROR(SetFlags(flags));
  RETURN_IF_ERROR(ReadFlags(options.Settings()));
  return options;
}

TEST(Setting, AFlagReachesItsField) {
  const Options options = Must(With({"--rate=1e22", "--count=9", "--seed=18446744073709551615",
                                     "--noloud", "--tone=high", "--prefix=12", "--beams=4"}));
  EXPECT_EQ(options.rate, 1e22);
  EXPECT_EQ(options.count, 9);
  EXPECT_EQ(options.seed, UINT64_MAX);
  EXPECT_FALSE(options.loud);
  EXPECT_EQ(options.tone, Tone::kHigh);
  EXPECT_EQ(options.prefix, "12");
  EXPECT_EQ(options.beams, 4);
  EXPECT_EQ(Must(With({"--prefix=auto", "--rate=2"})).prefix, "");
}

TEST(Setting, AnErrorNamesTheFlagOrTheKey) {
  EXPECT_THAT(With({"--count=10"}), FailsWith("--count must be an integer from 1 to 9, not '10'"));
  EXPECT_THAT(With({"--rate=nan"}),
              FailsWith("--rate must be a number from 0 to 1e+30, not 'nan'"));
  EXPECT_THAT(With({"--beams=1.5"}), FailsWith("--beams must be an integer"));
  EXPECT_THAT(With({"--tone=flat"}), FailsWith("--tone is 'flat'; choose one of low, high"));
  EXPECT_THAT(With({"--hidden=1"}), FailsWith("unknown flag"));
  Options options;
  EXPECT_THAT(SetFromKeys(options.Settings()[1].settings, {{"loud", 1}}),
              FailsWith("\"loud\" is '1'; choose one of true, false"));
}

TEST(Setting, StoredValuesComeBack) {
  Options saved{.loud = false, .tone = Tone::kHigh};
  const Json values = ValuesOf(saved.Settings()[1].settings);
  EXPECT_EQ(values, (Json{{"loud", false}, {"tone", "high"}}));
  Options loaded;
  Must(SetFromKeys(loaded.Settings()[1].settings, values));
  EXPECT_EQ(ValuesOf(loaded.Settings()[1].settings), values);
}

TEST(Setting, GivesItsFlagHelpAndRules) {
  Must(With({}));
  EXPECT_THAT(FlagsHelp(), testing::StartsWith("  --user_flag=false\n"));
  EXPECT_THAT(FlagsHelp(), testing::HasSubstr("\nNumbers:\n  --rate=0.1\n      A number.\n"));
  EXPECT_THAT(FlagsHelp(), testing::EndsWith("  --beams=auto\n      A width.\n"));
  EXPECT_THAT(FlagsHelp(), testing::Not(testing::HasSubstr("logtostderr")));
  EXPECT_TRUE(HasRule("rate", Setting::kFreeOnResume));
  EXPECT_FALSE(HasRule("count", Setting::kFreeOnResume));
  EXPECT_FALSE(HasRule("user_flag", Setting::kFreeOnResume));
}

}  // namespace
}  // namespace lockstep
