#include "data/speech_corpus.h"

#include <future>

#include "base/scratch_folder.h"
#include "data/header_cache.h"
#include "data/test_audio.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;
using testing::FloatNear;
using testing::Pointwise;

AudioClip Whole(const std::string& path) {
  return AudioClip::Whole({.path = path}, Must(ProbeAudio({.path = path})));
}

std::vector<float> Samples(const std::string& path, double speed = 1) {
  return Must(ReadAudio(Whole(path), 16'000, speed));
}

std::vector<float> RoundTrip(const std::vector<float>& samples, const AudioFormat& format,
                             double speed = 1) {
  return Samples(WriteAudio(ScratchFolder() / "clip", samples, format), speed);
}

// Resampling rings at the ends.
std::vector<float> Middle(const std::vector<float>& samples) {
  return {samples.begin() + 1000, samples.end() - 1000};
}

TEST(Audio, EveryEncodingGivesTheSameSamples) {
  const std::vector<float> samples = Tone(440, 5000);
  for (const int encoding : {SF_FORMAT_WAV | SF_FORMAT_PCM_16, SF_FORMAT_WAVEX | SF_FORMAT_PCM_24,
                             SF_FORMAT_WAV | SF_FORMAT_PCM_32, SF_FORMAT_FLAC | SF_FORMAT_PCM_16}) {
    EXPECT_THAT(RoundTrip(samples, {.encoding = encoding}), Pointwise(FloatNear(1e-4), samples));
  }
}

TEST(Audio, AWavFromAPipeOrWithExtraChunksGivesTheSameSamples) {
  const std::string path = WriteAudio(ScratchFolder() / "clip", Noise(5000),
                                      {.encoding = SF_FORMAT_WAV | SF_FORMAT_PCM_16});
  const std::string bytes = Must(ReadFile(path));
  const size_t data = bytes.find("data");
  for (const char size : {'\0', '\xff'}) {
    const std::string piped =
        std::string(bytes).replace(4, 4, 4, size).replace(data + 4, 4, 4, size);
    EXPECT_EQ(Samples(ScratchFile("piped", piped)), Samples(path));
  }
  const std::string chunk("junk\3\0\0\0abc\0", 12);
  EXPECT_EQ(Samples(ScratchFile("chunks", std::string(bytes).insert(data, chunk) + chunk)),
            Samples(path));
}

TEST(Audio, CompressedFilesAreReadAndSought) {
  const std::vector<float> tone = Tone(443, 64'000);
  for (const int encoding :
       {SF_FORMAT_MPEG | SF_FORMAT_MPEG_LAYER_III, SF_FORMAT_OGG | SF_FORMAT_VORBIS,
        SF_FORMAT_OGG | SF_FORMAT_OPUS, SF_FORMAT_FLAC | SF_FORMAT_PCM_16}) {
    AudioClip clip = Whole(WriteAudio(ScratchFolder() / "clip", tone, {.encoding = encoding}));
    EXPECT_EQ(clip.samples, 64'000) << std::hex << encoding;
    clip.start = 40'001;
    clip.samples = 3000;
    EXPECT_THAT(Must(ReadAudio(clip, 16'000)),
                Pointwise(FloatNear(0.05), std::span(tone).subspan(40'001, 3000)))
        << std::hex << encoding;
  }
}

TEST(Audio, AnMp3WithoutAStatedLengthIsNeverCutSilently) {
  // The bit rate at the start misleads a guess, one way or the other.
  for (const bool starts_loud : {false, true}) {
    std::vector<float> samples = Noise(160'000);
    std::ranges::fill(
        starts_loud ? std::span(samples).subspan(16'000) : std::span(samples).first(16'000), 0);
    const std::string bytes =
        Must(ReadFile(WriteAudio(ScratchFolder() / "clip", samples,
                                 {.encoding = SF_FORMAT_MPEG | SF_FORMAT_MPEG_LAYER_III})));
    const std::string path =
        ScratchFile("bare", bytes.substr(bytes.find(bytes.substr(0, 2), bytes.find("Xing") + 160)));
    if (starts_loud) {
      EXPECT_THAT(ProbeAudio({.path = path}), FailsWith("states no length"));
    } else {
      EXPECT_NEAR(Samples(path).size(), 160'000, 2000);
    }
  }
}

TEST(Audio, ChannelsAreAveraged) {
  EXPECT_THAT(RoundTrip({0.5, 0.25, 0.5, 0.25}, {.channels = 2}),
              testing::ElementsAre(0.375, 0.375));
}

TEST(Audio, IsResampledWithoutAliasing) {
  for (const int rate : {8000, 44'100, 48'000}) {
    EXPECT_THAT(Middle(RoundTrip(Tone(440, rate, rate), {.sample_rate = rate})),
                Pointwise(FloatNear(1e-3), Middle(Tone(440, 16'000))));
  }
  EXPECT_THAT(Middle(RoundTrip(Tone(10'000, 48'000, 48'000), {.sample_rate = 48'000})),
              testing::Each(FloatNear(0, 1e-4)));
}

TEST(Audio, SpeedChangesLengthAndPitch) {
  EXPECT_THAT(Middle(RoundTrip(Tone(400, 11'000), {}, 1.1)),
              Pointwise(FloatNear(1e-3), Middle(Tone(440, 10'000))));
}

TEST(Audio, ACutFileIsRefusedInEveryContainer) {
  for (const int container : {SF_FORMAT_WAV, SF_FORMAT_AIFF, SF_FORMAT_AU, SF_FORMAT_W64,
                              SF_FORMAT_RF64, SF_FORMAT_NIST}) {
    const std::string path = WriteAudio(ScratchFolder() / "clip", Noise(16'000),
                                        {.encoding = container | SF_FORMAT_PCM_16});
    EXPECT_THAT(ProbeAudio({.path = path}), IsOk());
    fs::resize_file(path, fs::file_size(path) - 10);
    EXPECT_THAT(ProbeAudio({.path = path}), FailsWith("truncated")) << std::hex << container;
  }
}

TEST(Audio, HugeSamplesAreRefused) {
  const AudioClip clip = Whole(WriteAudio(ScratchFolder() / "clip", {0, 1e20, 0}));
  EXPECT_THAT(ReadAudio(clip, 16'000), FailsWith("beyond 1e+06"));
}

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
        "cut.wav: truncated", "cut.flac: truncated", "cut.ogg: truncated", "control character"}) {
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
  EXPECT_EQ(apply("nfkc,lower", "ＡＢ \ufb01"), "ab fi");
  EXPECT_EQ(apply("no_punctuation", "\"Don\u2019t,\" he said--'3.5 well-known'."),
            "Don't he said 3.5 well known");
  EXPECT_EQ(apply("no_punctuation,cjk", "今天 天气，deep learning 好。"),
            "今天天气deep learning好");
  EXPECT_EQ(TextRules{.cjk = true}.Spaced("天气deep learning好"), "天 气 deep learning 好");
  EXPECT_EQ(Must(TextRules::Parse("cjk,nfkc")).Names(), "nfkc,cjk");
  EXPECT_THAT(TextRules::Parse("lowercase"), FailsWith("choose one of nfkc, lower"));
  EXPECT_THAT(TextRules::Parse("lower,upper"), FailsWith("not both"));
}

}  // namespace
}  // namespace lockstep
