#include "base/program/command_line.h"

#include <gflags/gflags.h>

#include "base/testing/scratch_folder.h"

DEFINE_double(rate, 0.1, "A number.");
DEFINE_string(name, "", "A text.");
DEFINE_bool(loud, true, "A switch.");

namespace lockstep {
namespace {

TEST(SetFlags, LaterFlagsWin) {
  const gflags::FlagSaver saver;
  const std::string recipe = ScratchFile("recipe", "# A comment.\r\n--rate=2\r\n--name=a b\r\n");
  Must(SetFlags({"--name=early", "--flagfile=" + recipe, "--rate", "3", "--noloud"}));
  EXPECT_EQ(FlagsAsFlagfile(), "--loud=false\n--name=a b\n--rate=3\n");
  Must(SetFlags({"--rate=0.1", "--loud"}));
  EXPECT_THAT(ChangedFlags(), testing::ElementsAre(testing::Pair("name", "a b")));
}

TEST(SetFlags, AFlagfileMeansWhatAShellUserMeans) {
  setenv("HOME", "/home/ann", 1);
  for (const auto& [line, value] : std::vector<std::pair<std::string, std::string>>{
           {R"(--name="summarize: "  # The prefix.)", "summarize: "},
           {R"(--name 'a # b' --rate=2 \)", "a # b"},
           {"--name=a#b\t# A comment.", "a#b"},
           {"--name=Don't stop # A comment.", "Don't stop"},
           {"--name=Bob's and Ann's", "Bob's and Ann's"},
           {R"(--name=Say "yes" now)", R"(Say "yes" now)"},
           {"--name=~/a,~/b,c~", "/home/ann/a,/home/ann/b,c~"},
           {R"(--name=${HOME}/my\ run/$not_set/'$HOME')", "/home/ann/my run/$not_set/$HOME"},
           {R"(--name='one '$'\n'two)", "one \ntwo"},
           {R"(--name=C:\data\dev.csv)", R"(C:\data\dev.csv)"}}) {
    const gflags::FlagSaver saver;
    Must(SetFlags({"--flagfile", ScratchFile("recipe", line)}));
    EXPECT_EQ(FLAGS_name, value);
    const std::string written = ScratchFile("flags.txt", FlagsAsFlagfile());
    Must(SetFlags({"--name=other", "--flagfile", written}));
    EXPECT_EQ(FLAGS_name, value);
  }
}

TEST(SetFlags, RefusesMistakesWithTheirLine) {
  const gflags::FlagSaver saver;
  EXPECT_THAT(SetFlags({"--flagfile", ScratchFile("recipe", "--rate=2\n--rat=3\n")}),
              FailsWith("recipe:2: unknown flag '--rat' (but there is --rate);"));
  EXPECT_THAT(SetFlags({"--rate=fast"}), FailsWith("--rate takes a number"));
  EXPECT_THAT(SetFlags({"--name", "--loud"}), FailsWith("--name needs a value"));
  EXPECT_THAT(SetFlags({"train.jsonl"}), FailsWith("expected a flag"));
  const std::string loop = ScratchFolder() / "loop";
  Must(WriteFile(loop, "--flagfile=" + loop));
  EXPECT_THAT(SetFlags({"--flagfile", loop}), FailsWith("more than 8 deep"));
}

}  // namespace
}  // namespace lockstep
