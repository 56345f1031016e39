#include "data/corpora/speech_corpus.h"

#include <future>

#include "base/testing/scratch_folder.h"
#include "data/audio/header_cache.h"
#include "data/audio/test_audio.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

class ManifestTest : public testing::Test {
 protected:
  ManifestTest() { WriteAudio(folder / "good.wav", Noise(16'000)); }

  absl::StatusOr<SpeechCorpus> Read(std::string_view lines, bool skip = false) {
    Must(WriteFile(folder / "list", lines));
    return ReadSpeechCorpus(folder / "list", {.min_seconds = 0.1, .skip_bad_records = skip});
  }

  const fs::path folder = ScratchFolder();
};

TEST_F(ManifestTest, TrustsTheHeaderUnlessThereIsAnOffset) {
  const SpeechCorpus corpus =
      Must(Read(R"({"audio_filepath": "good.wav", "text": " a  e\u0301", "duration": 9}
      {"id": 7, "audio_filepath": "good.wav", "text": "", "offset": 0.25, "duration": 0.5})"));
  EXPECT_EQ(corpus.utterances[0].id, "good.wav");
  EXPECT_EQ(corpus.utterances[0].text, "a \u00e9");
  EXPECT_EQ(corpus.utterances[0].audio.samples, 16'000);
  EXPECT_EQ(corpus.utterances[1].id, "7");
  const std::vector<float> all = Noise(16'000);
  EXPECT_EQ(Must(ReadAudio(corpus.utterances[1].audio, 16'000)),
            std::vector(&all[4000], &all[12'000]));
}

TEST_F(ManifestTest, ListsEveryBadRecord) {
  Must(WriteFile(folder / "empty.wav", ""));
  Must(WriteFile(folder / "text.wav", "This is not audio at all."));
  WriteAudio(folder / "short.wav", Noise(100));
  fs::resize_file(WriteAudio(folder / "cut.wav", Noise(16'000)), 20'000);
  fs::resize_file(WriteAudio(folder / "cut.flac", Noise(16'000),
                             {.encoding = SF_FORMAT_FLAC | SF_FORMAT_PCM_16}),
                  20'000);
  fs::resize_file(WriteAudio(folder / "cut.ogg", Noise(160'000),
                             {.encoding = SF_FORMAT_OGG | SF_FORMAT_VORBIS}),
                  20'000);
  constexpr std::string_view kLines = R"({"id": "a", "audio_filepath": "good.wav", "text": "x"}
      {"id": "a", "audio_filepath": "good.wav", "text": "x"}
      {"id": "b", "audio_filepath": "good.wav"}
      {"id": "c", "audio_filepath": "good.wav", "text": "x", "offset": 2}
      {"id": "d",
      {"audio_filepath": "absent.wav", "text": "x"}
      {"audio_filepath": "empty.wav", "text": "x"}
      {"audio_filepath": "text.wav", "text": "x"}
      {"audio_filepath": "short.wav", "text": "x"}
      {"audio_filepath": "cut.wav", "text": "x"}
      {"audio_filepath": "cut.flac", "text": "x"}
      {"audio_filepath": "cut.ogg", "text": "x"}
      {"id": "e", "audio_filepath": "good.wav", "text": "x\u0000"})";
  const absl::Status status = Read(kLines).status();
  for (const char* expected :
       {"12 of the 13 records", "list:2: the id 'a' is also on line 1", "list:3: 'b': has no text",
        "good.wav: lasts 1 s", "list:5: not valid JSON", "absent.wav is missing",
        "empty.wav: the file is empty", "text.wav: cannot be read as audio", "short.wav: too short",
        "cut.wav: truncated", "cut.flac: damaged or truncated", "cut.ogg: truncated",
        "control character"}) {
    EXPECT_THAT(status, FailsWith(expected));
  }
  const SpeechCorpus corpus = Must(Read(kLines, /*skip=*/true));
  EXPECT_EQ(corpus.utterances.size(), 1);
  EXPECT_EQ(corpus.skipped, 12);
}

TEST_F(ManifestTest, AnEmptyCorpusIsAnError) {
  EXPECT_THAT(Read("\n", /*skip=*/true), FailsWith("has no records"));
}

TEST_F(ManifestTest, SeveralCorporaMayShareIds) {
  Must(WriteFile(folder / "list", R"({"id": "a", "audio_filepath": "good.wav", "text": "x"})"));
  const std::string path = folder / "list";
  const SpeechCorpus corpus = Must(ReadSpeechCorpus(path + "," + path, {}));
  EXPECT_EQ(corpus.Describe(corpus.utterances.at(1)), path + ":1: '2/a'");
}

TEST_F(ManifestTest, StoredHeadersSpareTheReadingUntilAFileChanges) {
  // Each run of the command leaves a line behind.
  const AudioSource command{.path = absl::StrCat("cd ", folder.string(), "; echo >>runs; cat ",
                                                 (folder / "good.wav").string()),
                            .is_command = true};
  const auto probe_afresh = [&] {
    return std::async(
               std::launch::async,
               [&] { return Must(HeaderCache(folder / "cache", "corpus").Probe(command)).samples; })
        .get();
  };
  HeaderCache cache(folder / "cache", "corpus");
  Must(cache.Probe(command));
  for (int i = 0; i < 1000; ++i)
    Must(cache.Probe({.path = WriteAudio(folder / std::to_string(i), {0})}));
  cache.Save();
  EXPECT_EQ(probe_afresh(), 16'000);
  EXPECT_EQ(fs::file_size(folder / "runs"), 1);

  const fs::path stored = *fs::directory_iterator(folder / "cache");
  const std::string rows = Must(ReadFile(stored));
  Must(WriteFile(stored, rows.substr(24)));
  EXPECT_EQ(probe_afresh(), 16'000);
  EXPECT_EQ(fs::file_size(folder / "runs"), 2);

  Must(WriteFile(stored, rows));
  WriteAudio(folder / "good.wav", Noise(8000));
  EXPECT_EQ(probe_afresh(), 8000);
}

TEST(TextRules, CasesOnPaper) {
  const auto apply = [](std::string_view rules, std::string_view text) {
    return Must(TextRules::Parse(rules)).Apply(text);
  };
  EXPECT_EQ(apply("none", " Ab,  e\u0301 "), "Ab, \u00e9");
  EXPECT_EQ(apply("upper", "hello \u00e9"), "HELLO \u00c9");
  EXPECT_EQ(apply("lower", "ΟΔΟΣ ΣΟΣ"), "οδος σος");
  EXPECT_EQ(apply("upper", "straße"), "STRASSE");
  EXPECT_EQ(apply("lower_turkish", "IŞIK İKİ"), "ışık iki");
  EXPECT_EQ(apply("upper_turkish", "ışık iki"), "IŞIK İKİ");
  EXPECT_EQ(Must(TextRules::Parse("cjk,lower_turkish")).Names(), "lower_turkish,cjk");
  EXPECT_EQ((TextRules{.lower = true, .simple_case = true}.Apply("ΟΔΟΣ")), "οδοσ");
  EXPECT_EQ(apply("nfkc,lower", "ＡＢ \ufb01"), "ab fi");
  EXPECT_EQ(apply("no_punctuation", "\"Don\u2019t,\" he said--'3.5 well-known'."),
            "Don't he said 3.5 well known");
  EXPECT_EQ(apply("no_punctuation,cjk", "今天 天气，deep learning 好。"),
            "今天天气deep learning好");
  EXPECT_EQ(TextRules{.cjk = true}.Spaced("天气deep learning好"), "天 气 deep learning 好");
  EXPECT_EQ(Must(TextRules::Parse("cjk,nfkc")).Names(), "nfkc,cjk");
  EXPECT_THAT(TextRules::Parse("lowercase"),
              FailsWith("choose one of whisper_english, whisper_basic, nfkc, lower"));
  EXPECT_THAT(TextRules::Parse("lower,upper"), FailsWith("not both"));
}

}  // namespace
}  // namespace lockstep
