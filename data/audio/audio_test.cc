#include "data/audio/audio.h"

#include <sys/stat.h>

#include <thread>

#include "base/status.h"
#include "base/testing/scratch_folder.h"
#include "data/audio/test_audio.h"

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

TEST(Audio, WhatIsLikelyNotMeantIsDoubted) {
  const auto doubts = [](const std::vector<float>& samples, int channels) {
    std::string causes;
    const AudioClip clip =
        Whole(WriteAudio(ScratchFolder() / "clip", samples, {.channels = channels}));
    Must(ReadAudio(clip, 16'000, 1,
                   [&](const AudioClip&, std::string_view cause) { causes += cause; }));
    return causes;
  };
  EXPECT_THAT(doubts({0.5, -0.49, 0.2, -0.2}, 2), testing::HasSubstr("cancel"));
  EXPECT_THAT(doubts({900, -20'000}, 1), testing::HasSubstr("16-bit"));
  EXPECT_EQ(doubts({0.5, 0, 1.2, 0}, 2), "");
}

TEST(Audio, TelephoneCodecsThatCannotBeSoughtGiveTheirSegments) {
  for (const int codec : {SF_FORMAT_GSM610, SF_FORMAT_G721_32}) {
    const std::string path =
        WriteAudio(ScratchFolder() / "clip", Noise(48'000), {8000, 1, SF_FORMAT_WAV | codec});
    std::vector<float> decoded(48'000);
    SndfileHandle(path).read(decoded.data(), std::ssize(decoded));
    AudioClip clip = Whole(path);
    EXPECT_NEAR(clip.samples, 48'000, 320);
    clip.start = 40'001;
    clip.samples = 3000;
    EXPECT_THAT(Must(ReadAudio(clip, 8000)),
                Pointwise(FloatNear(1e-3), std::span(decoded).subspan(40'001, 3000)));
  }
}

TEST(Audio, APipeIsReadOnceAndKept) {
  const std::string file = WriteAudio(ScratchFolder() / "clip", Noise(100'000));
  const std::string pipe = ScratchFolder() / "pipe";
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  EXPECT_THAT(ProbeAudio({.path = pipe}), FailsWith("not a regular file"));
  const std::jthread writer([&] { Must(WriteThrough(pipe, Must(ReadFile(file)))); });
  Must(KeepIfPiped(pipe));
  EXPECT_EQ(Samples(pipe), Samples(file));
}

TEST(Audio, ACommandThatASignalEndsIsRunAgainAndASilentOneTimesOut) {
  const fs::path folder = ScratchFolder();
  AudioClip clip = Whole(WriteAudio(folder / "clip", Noise(1000)));
  clip.source = {.path = absl::StrCat("cd ", folder.string(),
                                      "; [ -e once ] || { : >once; kill $$; }; cat clip"),
                 .is_command = true};
  EXPECT_EQ(Must(ReadAudio(clip, 16'000)), Noise(1000));
  EXPECT_THAT(ProbeAudio({.path = "sleep 100", .is_command = true, .command_timeout = 1}),
              FailsWith("has printed nothing for --timeout=1"));
}

TEST(Audio, AFilesNameCannotSteerATerminal) {
  EXPECT_THAT(ProbeAudio({.path = ScratchFile("a\x1b[2J", "")}),
              FailsWith(R"(a\x1b[2J: the file is empty)"));
}

}  // namespace
}  // namespace lockstep
