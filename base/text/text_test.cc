#include "base/text/text.h"

#include "base/json.h"
#include "base/status.h"
#include "base/testing/scratch_folder.h"
#include "base/text/lines.h"

namespace lockstep {
namespace {

using std::string_view_literals::operator""sv;
using testing::ElementsAre;

absl::StatusOr<std::vector<std::string>> Lines(std::string_view contents) {
  std::vector<std::string> lines;
  RETURN_IF_ERROR(
      ForEachLine(ScratchFile("list", contents), [&](std::string_view line, int64_t number) {
        lines.push_back(absl::StrCat(number, " ", line));
        return absl::OkStatus();
      }));
  return lines;
}

TEST(Lines, AreTheSameHoweverTheyWereSaved) {
  for (const std::string_view contents :
       {"a\n\n😀\n"sv, "a\r\n \r\n😀"sv, "a\r\r😀\r"sv, "\xef\xbb\xbf\x61\n\t\n😀\n\n"sv,
        "\xff\xfe\x61\0\r\0\n\0\n\0\x3d\xd8\0\xde"sv, "\xfe\xff\0a\0\n\0\n\xd8\x3d\xde\0"sv}) {
    EXPECT_THAT(Must(Lines(contents)), ElementsAre("1 a", "3 😀"));
  }
}

TEST(Lines, ErrorsNameTheLine) {
  EXPECT_THAT(Lines("a\ncaf\xe9\n"), FailsWith("list:2: not valid UTF-8"));
  EXPECT_THAT(Lines("a\0b"sv), FailsWith("list:1: holds a NUL"));
  EXPECT_THAT(Lines("\xff\xfe\n\0\x3d\xd8"sv), FailsWith("list:2: not valid UTF-16"));
  EXPECT_THAT(Lines("PK\3\4\x14\0"sv), FailsWith("save the sheet as CSV"));
  EXPECT_THAT(Lines(std::string(kMaxLineBytes + 1, 'a')), FailsWith("list:1: longer than"));
}

TEST(Text, SplitsAtUnicodeSpaces) {
  EXPECT_THAT(Words(" a\u00a0bé\t今\u3000"), ElementsAre("a", "bé", "今"));
  EXPECT_THAT(Words("\ta\x1f b\r\n\vc"), ElementsAre("a\x1f", "b", "c"));
  EXPECT_EQ(CountWords(" a  b"), 2);
  EXPECT_THAT(Characters("é今"), ElementsAre("é", "今"));
}

TEST(Text, CannotSteerATerminal) { EXPECT_EQ(Quoted("é\x1b[2J\n"), R"('é\x1b[2J\x0a')"); }

TEST(Text, StaysOneWordInACommand) {
  EXPECT_EQ(ShellWord("runs/demo-2"), "runs/demo-2");
  EXPECT_EQ(ShellWord("Ann's $HOME"), R"('Ann'\''s $HOME')");
}

TEST(Json, RefusesWhatIsAmbiguousOrTooDeep) {
  EXPECT_THAT(ParseJsonObject(R"({"a": {"a": 1}, "b": [{"a": 2}]})"), IsOk());
  EXPECT_THAT(ParseJsonObject(R"({"a": 1, "a": 2})"), FailsWith("'a' twice"));
  EXPECT_THAT(ParseJsonObject(std::string(1'000'000, '[')), FailsWith("nested deeper"));
  EXPECT_THAT(ParseJsonObject("[1]"), FailsWith("found array"));
  EXPECT_THAT(ParseJsonObject("{'a': 1}"), FailsWith("not valid JSON"));
}

}  // namespace
}  // namespace lockstep
