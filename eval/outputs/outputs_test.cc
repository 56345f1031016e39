#include <gmock/gmock.h>

#include "base/testing/scratch_folder.h"
#include "eval/outputs/formats.h"
#include "eval/outputs/output_folder.h"

namespace lockstep {
namespace {

using enum OutputFormat;
using Ids = std::vector<std::string>;

Json Transcript() {
  return Json::parse(R"({"id": "a", "text": "Hi. <b> & so",
    "words": [{"word": "Hi.", "start": 0.5, "end": 1.0, "confidence": 0.9}],
    "segments": [{"start": 0.5, "end": 1.0, "text": "Hi."}, {"start": 3661.25, "end": 3661.25, "text": "<b> & so"}]})");
}

TEST(Formats, SubtitlesHaveACueForEachSegmentAndNoTags) {
  EXPECT_EQ(Must(Formatted(Transcript(), kSrt)),
            "1\n00:00:00,500 --> 00:00:01,000\nHi.\n\n2\n01:01:01,250 --> 01:01:01,251\n<\u2060b> "
            "& so\n\n");
  EXPECT_EQ(Must(Formatted(Transcript(), kVtt)),
            "WEBVTT\n\n00:00:00.500 --> 00:00:01.000\nHi.\n\n01:01:01.250 --> "
            "01:01:01.251\n&lt;b&gt; &amp; so\n\n");
  EXPECT_EQ(Must(Formatted(Transcript(), kTxt)), "Hi.\n<b> & so\n");
}

TEST(Formats, AWideCueHasTwoLines) {
  Json output = Transcript();
  output["segments"][0]["text"] = "This subtitle is rather too wide for a single line.";
  EXPECT_THAT(Must(Formatted(output, kSrt)),
              testing::HasSubstr("This subtitle is rather\ntoo wide"));
  output["segments"][0]["text"] = "今天早上的火车晚点很久了，所以会议只好下午再开始。";
  EXPECT_THAT(Must(Formatted(output, kSrt)), testing::HasSubstr("很久了，\n所以"));
}

TEST(Formats, TheLinesOfRelease1StayAsTheyAre) {
  EXPECT_EQ(Must(Formatted(Transcript(), kLine)), "Hi. <b> & so\n");
  EXPECT_EQ(Must(Formatted(Transcript(), kJsonLine)),
            R"({"id":"a","text":"Hi. <b> & so","words":[{"word":"Hi.","start":0.5,"end":1.0}]})"
            "\n");
}

TEST(Formats, ATextWithoutTimesHasNoSubtitles) {
  EXPECT_THAT(Formatted({{"text", "A summary."}}, kSrt), FailsWith("need the times"));
  EXPECT_EQ(Must(Formatted({{"text", ""}}, kVtt)), "WEBVTT\n\n");
}

Ids FilesFor(const Ids& ids, const Ids& operands = {}) {
  const std::filesystem::path out = ScratchFolder() / "out";
  const OutputFolder folder = Must(OutputFolder::Prepare(out, ids, "srt", operands));
  for (const std::string& id : ids) Must(folder.Write(id, id));
  Ids files;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(out)) {
    if (entry.is_regular_file()) files.push_back(entry.path().lexically_relative(out));
  }
  std::ranges::sort(files);
  return files;
}

TEST(OutputFolder, NamesFollowTheIdsAndStayInside) {
  EXPECT_EQ(FilesFor({"/talks/a.wav"}), Ids{"a.srt"});
  EXPECT_EQ(FilesFor({"talks/may/a.wav"}, {"talks/"}), Ids{"may/a.srt"});
  EXPECT_EQ(FilesFor({"./may/a.wav"}, {"."}), Ids{"may/a.srt"});
  EXPECT_EQ(FilesFor({"-"}), Ids{"stdin.srt"});
  EXPECT_EQ(FilesFor({"t/1/a.wav", "t/2/a.WAV", "t/2/b.mp3", "t/2/b.wav", "t/v1.2"}),
            (Ids{"1/a.srt", "2/a.srt", "2/b.mp3.srt", "2/b.wav.srt", "v1.2.srt"}));
  EXPECT_EQ(FilesFor({"../../x", "/y", ".."}), (Ids{"__.srt", "__/__/x.srt", "y.srt"}));
  EXPECT_THAT(OutputFolder::Prepare(ScratchFolder(), Ids{"a/b", "a//b"}, "srt"), FailsWith("both"));
  EXPECT_THAT(OutputFolder::Prepare(ScratchFolder(), Ids{"a", "a"}, "srt"),
              FailsWith("two inputs"));
}

TEST(OutputFolder, KeepsAFileThatWasEdited) {
  const std::filesystem::path out = ScratchFolder();
  Must(WriteFile(out / "a.srt", "edited"));
  const OutputFolder folder = Must(OutputFolder::Prepare(out, Ids{"a.wav"}, "srt"));
  for (int i = 0; i < 2; ++i) Must(folder.Write("a.wav", "new"));
  EXPECT_EQ(Must(ReadFile(out / "a.srt")), "new");
  EXPECT_EQ(Must(ReadFile(out / "a.srt.earlier")), "edited");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(out), {}), 2);
}

}  // namespace
}  // namespace lockstep
