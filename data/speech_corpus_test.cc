#include "data/speech_corpus.h"

#include "base/scratch_folder.h"
#include "data/test_audio.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;
using testing::FloatNear;
using testing::Pointwise;

std::vector<float> RoundTrip(const std::vector<float>& samples, const AudioFormat& format,
                             double speed = 1) {
  return Must(ReadAudio(Must(ProbeAudio(WriteAudio(ScratchFolder() / "clip", samples, format))),
                        16'000, speed));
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
    EXPECT_THAT(ProbeAudio(path), IsOk());
    fs::resize_file(path, fs::file_size(path) - 10);
    EXPECT_THAT(ProbeAudio(path), FailsWith("truncated")) << std::hex << container;
  }
}

TEST(Audio, HugeSamplesAreRefused) {
  const AudioClip clip = Must(ProbeAudio(WriteAudio(ScratchFolder() / "clip", {0, 1e20, 0})));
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
       {"12 of the 13 records", "list:2: the id 'a' is also on line 1",
        "list:3: 'b': \"text\" is missing", "good.wav: lasts 1 s", "list:5: not valid JSON",
        "absent.wav: cannot open", "empty.wav: the file is empty",
        "text.wav: cannot be read as audio", "short.wav: too short", "cut.wav: truncated",
        "cut.flac: truncated", "cut.ogg: truncated", "control character"}) {
    EXPECT_THAT(status, FailsWith(expected));
  }
  const SpeechCorpus corpus = Must(Read(kLines, /*skip=*/true));
  EXPECT_EQ(corpus.utterances.size(), 1);
  EXPECT_EQ(corpus.skipped, 12);
}

TEST_F(ManifestTest, AnEmptyCorpusIsAnError) {
  EXPECT_THAT(Read("\n", /*skip=*/true), FailsWith("no usable record"));
}

}  // namespace
}  // namespace lockstep
