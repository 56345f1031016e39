// The parts of Whisper that need no network: joining clips, loops, and the grammar of timestamps.
#include <gmock/gmock.h>

#include <set>

#include "base/testing/status_matchers.h"
#include "models/asr/whisper/join_clips.h"
#include "models/asr/whisper/loops.h"
#include "models/asr/whisper/timestamps.h"

namespace lockstep {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;

TEST(ClipJoiner, EachEpochHasEachClipOnceInWindowsThatFit) {
  std::vector<ClipToJoin> clips(500);
  for (size_t i = 0; i < clips.size(); ++i) {
    const RandomKey key = RandomKey(1).With(i);
    clips[i] = {{1 + key.Below(1000), key.With("tokens").Below(60)}, i % 3 == 0 ? "de" : "ru"};
  }
  const ClipJoiner joiner(clips, {3000, 448});
  EXPECT_LT(joiner.windows(), 100) << "the clips fill 83 windows";
  std::set<std::vector<int64_t>> seen;
  for (int epoch = 0; epoch < 3; ++epoch) {
    std::vector<int> uses(clips.size());
    for (int64_t window = 0; window < joiner.windows(); ++window) {
      const std::vector<int64_t> own = joiner.Clips(window, RandomKey(epoch));
      Room used;
      for (const int64_t clip : own) {
        ++uses[clip];
        used = {used.samples + clips[clip].room.samples, used.tokens + clips[clip].room.tokens};
        EXPECT_EQ(clips[clip].language, clips[own[0]].language);
      }
      EXPECT_TRUE(used.samples <= 3000 && used.tokens <= 448);
      EXPECT_TRUE(seen.insert(own).second || own.size() < 3) << "each epoch has other windows";
    }
    EXPECT_THAT(uses, testing::Each(1));
  }
}

TEST(ClipJoiner, AClipThatFillsAWindowHasItsOwn) {
  const std::vector<ClipToJoin> clips{{{3010, 5}, ""}, {{10, 450}, ""}, {{20, 5}, ""}};
  EXPECT_EQ(ClipJoiner(clips, {3000, 448}).windows(), 3);
}

TEST(Loops, TheScriptDoesNotDecide) {
  // In English letters, and in the Georgian ones from U+10D0, which take three bytes each.
  const auto in_georgian = [](std::string_view text) {
    std::string letters;
    for (const char c : text)
      letters +=
          c == ' ' ? std::string(" ") : std::string("\xe1\x83") + static_cast<char>(0x90 + c - 'a');
    return letters;
  };
  const std::string prose =
      "the meeting began late because the train from the coast had stopped twice in the hills and "
      "when the chair had read the minutes of the last one she asked whether anyone wished to "
      "speak "
      "about the new bridge but the room stayed quiet until an old farmer rose and said that the "
      "river had moved again in the spring and that the plans were drawn for the old bed";
  std::string loop = "and then he said";
  for (int i = 0; i < 10; ++i) loop += " thank you very much";
  EXPECT_FALSE(Loops(""));
  EXPECT_FALSE(Loops(prose));
  EXPECT_FALSE(Loops(in_georgian(prose)));
  EXPECT_TRUE(Loops(loop));
  EXPECT_TRUE(Loops(in_georgian(loop)));
}

// Text is below 10, and the timestamp 100 + n names the frame n.
const SpecialTokens tokens{.start = 11,
                           .end = 10,
                           .transcribe = 15,
                           .translate = 14,
                           .no_timestamps = 99,
                           .first_timestamp = 100,
                           .last_timestamp = 1600,
                           .languages = {{"pt", 12}, {"ru", 13}, {"bn", 16}, {"no", 17}}};

std::vector<int> AllowedAfter(const Tokens& written) {
  std::vector<int> allowed{1, 10, 99, 100, 150, 151, 200, 201};
  for (const TokenRange range : BreakTheGrammar(written, tokens, 50))
    std::erase_if(allowed, [&](int token) { return token >= range.begin && token < range.end; });
  return allowed;
}

TEST(Timestamps, ASegmentIsAStartTextAndALaterEnd) {
  EXPECT_THAT(AllowedAfter({}), ElementsAre(100, 150));
  EXPECT_THAT(AllowedAfter({150}), ElementsAre(1, 10));
  EXPECT_THAT(AllowedAfter({150, 1}), ElementsAre(1, 10, 151, 200, 201));
  EXPECT_THAT(AllowedAfter({150, 1, 200}), ElementsAre(10, 200, 201));
  EXPECT_THAT(AllowedAfter({150, 1, 200, 200}), ElementsAre(1, 10));
}

TEST(Timestamps, TheNextWindowStartsAfterTheLastWholeSegment) {
  const auto kept = [](const Tokens& written, bool is_last = false) {
    return KeepWholeSegments(written, tokens, 1500, is_last);
  };
  EXPECT_THAT(kept({100, 1, 600, 600, 2, 900, 950, 3}), FieldsAre(Tokens{1, 2}, 800));
  EXPECT_THAT(kept({100, 1, 600, 600, 2, 1600}), FieldsAre(Tokens{1}, 500));
  EXPECT_THAT(kept({100, 1, 600, 600, 2, 900}, /*is_last=*/true), FieldsAre(Tokens{1, 2}, 1500));
  EXPECT_THAT(kept({100, 1, 2}), FieldsAre(Tokens{1, 2}, 1500));
  EXPECT_THAT(kept({}), FieldsAre(Tokens{}, 1500));
  EXPECT_THAT(kept({100, 1, 101, 101}), FieldsAre(Tokens{1}, 51)) << "it always moves on";
}

TEST(SpecialTokens, ALanguageHasCodesAndNames) {
  for (const char* name : {"ru", "RU", "rus", "ru-RU", "ru_ru", " Russian "})
    EXPECT_EQ(Must(tokens.LanguageCode(name)), "ru") << name;
  EXPECT_EQ(Must(tokens.LanguageCode("bengali")), "bn");
  EXPECT_EQ(Must(tokens.LanguageCode("nb-NO")), "no");
  EXPECT_THAT(tokens.LanguageCode("Klingon"), FailsWith("it has bn no pt ru"));
  EXPECT_EQ(tokens.Prefix("pt", /*translates=*/true, /*has_timestamps=*/false),
            (Tokens{12, 14, 99}));
}

}  // namespace
}  // namespace lockstep
