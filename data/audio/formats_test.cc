// Files as FFmpeg's own program writes them give the samples that it decodes from them.
#include <absl/strings/str_replace.h>
#include <absl/strings/substitute.h>

#include "base/status.h"
#include "base/testing/scratch_folder.h"
#include "base/text/text.h"
#include "data/audio/audio.h"
#include "data/audio/test_audio.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

struct Format {
  std::string name;
  std::string options;
  bool states_length = true;
  double tolerance = 1e-4;  // Of a segment, since a new decoder may start with other noise.
};

// The root of the mean squared difference.
double Distance(std::span<const float> a, std::span<const float> b) {
  if (a.size() != b.size()) return INFINITY;
  double sum = 0;
  for (size_t i = 0; i < a.size(); ++i) sum += (a[i] - b[i]) * (a[i] - b[i]);
  return std::sqrt(sum / a.size());
}

class WithFfmpeg : public testing::Test {
 protected:
  // Eight seconds of a rising tone, in which no stretch is like another.
  WithFfmpeg() {
    std::vector<float> sweep(128'000);
    for (size_t i = 0; i < sweep.size(); ++i) sweep[i] = 0.4 * std::sin(0.08 * i + 1e-6 * i * i);
    WriteAudio(folder / "in.wav", sweep, {.encoding = SF_FORMAT_WAV | SF_FORMAT_PCM_16});
  }

  void Run(const std::string& script) const {
    const std::string command =
        absl::StrCat("ff() { ", ShellWord(fs::absolute(std::getenv("FFMPEG")).native()),
                     " -nostdin -v fatal -y \"$@\"; }; cd ", folder.string(), " && ", script);
    // NOLINTNEXTLINE(bugprone-command-processor): the test wrote the script.
    CHECK_EQ(std::system(command.c_str()), 0) << script;
  }

  absl::StatusOr<AudioClip> Clip(const std::string& name) const {
    const AudioSource source{.path = folder / name};
    ASSIGN_OR_RETURN(const AudioHeader header, ProbeAudio(source));
    return AudioClip::Whole(source, header);
  }

  static std::vector<float> Samples(const AudioClip& clip) {
    return Must(ReadAudio(clip, clip.sample_rate));
  }

  void ExpectAsFfmpegDecodes(const std::string& name) const {
    const absl::StatusOr<AudioClip> clip = Clip(name);
    ASSERT_THAT(clip, IsOk());
    Run(absl::StrCat("ff -i ", name, " -ar ", clip->sample_rate, " -c:a pcm_f32le decoded.wav"));
    const std::vector<float> expected = Samples(Must(Clip("decoded.wav")));
    testing::internal::CaptureStderr();
    const std::vector<float> samples = Samples(*clip);
    EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
    EXPECT_EQ(samples.size(), expected.size()) << name;
    EXPECT_LT(Distance(samples, expected), clip->is_plain ? 0.02 : 1e-4) << name;
  }

  const fs::path folder = ScratchFolder();
};

class EachFormat : public WithFfmpeg, public testing::WithParamInterface<Format> {
 protected:
  EachFormat() { Run(absl::StrCat("ff -i in.wav ", GetParam().options, " ", name)); }

  const std::string name = GetParam().name;
};

TEST_P(EachFormat, IsReadAsFfmpegReadsIt) { ExpectAsFfmpegDecodes(name); }

TEST_P(EachFormat, ASegmentIsThatPartOfTheWholeWhateverWasReadBefore) {
  // Long enough for the scan to be remembered, and so for a demuxer to be used again.
  Run(absl::StrCat("ff -stream_loop 5 -i in.wav ", GetParam().options, " ", name));
  AudioClip clip = Must(Clip(name));
  const std::vector<float> whole = Samples(clip);
  clip.samples = clip.sample_rate / 2;
  std::map<int64_t, std::vector<float>> seen;
  for (const double share : {0.9, 0.3, 0.31, 0.03, 1.0, 0.06, 0.3, 0.9}) {
    clip.start = share * (whole.size() - clip.samples);
    const std::vector<float> segment = Samples(clip);
    EXPECT_LT(Distance(segment, std::span(whole).subspan(clip.start, clip.samples)),
              GetParam().tolerance)
        << share;
    EXPECT_TRUE(seen.try_emplace(clip.start, segment).first->second == segment) << share;
  }
}

TEST_P(EachFormat, IsRefusedWhenCutIfItStatesItsLength) {
  fs::resize_file(folder / name, fs::file_size(folder / name) * 61 / 100);
  if (GetParam().states_length) {
    EXPECT_THAT(Clip(name), FailsWith("truncated"));
  } else {
    EXPECT_NEAR(Must(Clip(name)).seconds(), 4.8, 1);
  }
}

const std::string kWithVideo = "-f lavfi -i color=s=32x32:r=5 -shortest ";

INSTANTIATE_TEST_SUITE_P(
    Formats, EachFormat,
    testing::ValuesIn(std::vector<Format>{
        {"plain.mp3", "-ar 44100 -ac 2"},
        {"bare.mp3", "-q:a 6 -write_xing 0 -id3v2_version 0", false},
        {"mp3.wav", "-c:a libmp3lame"},
        {"phone.m4a", "-ar 44100", true, 0.01},
        {"fast.m4a", "-movflags +faststart", true, 0.01},
        {"lossless.m4a", "-c:a alac"},
        {"raw.aac", "", false, 0.01},
        {"video.mp4", kWithVideo + "-c:v mpeg4 -movflags +faststart", true, 0.01},
        {"video.mkv", kWithVideo + "-c:v mpeg4 -c:a ac3 -ar 48000", true, 0.01},
        {"opus.webm", "-c:a libopus", true, 0.01},
        {"vorbis.webm", "-c:a libvorbis"},
        {"browser.webm", "-c:a libopus -live 1", false, 0.01},
        {"broadcast.ts", "-c:a mp2", false},
        {"windows.wma", "", true, 0.01},
        {"piped.flac", "-seekable 0"},
        {"flac.oga", ""}}),
    [](const auto& info) { return absl::StrReplaceAll(info.param.name, {{".", "_"}}); });

TEST_F(WithFfmpeg, JoinedFilesAreReadWhole) {
  for (const std::string name :
       {"a.ogg", "a.opus", "a.mp3", "a.flac", "a.wav", "a.aiff", "a.m4a", "a.webm"}) {
    Run(absl::Substitute("ff -i in.wav $0 && ff -i in.wav -t 3 b$0 && cat $0 $0 b$0 >joined",
                         name));
    std::vector<float> expected;
    for (const std::string& part : {name, name, "b" + name})
      std::ranges::copy(Samples(Must(Clip(part))), std::back_inserter(expected));
    AudioClip clip = Must(Clip("joined"));
    EXPECT_EQ(Distance(Samples(clip), expected), 0) << name;
    clip.start = 15 * clip.sample_rate;
    clip.samples = 2 * clip.sample_rate;
    EXPECT_LT(Distance(Samples(clip), std::span(expected).subspan(clip.start, clip.samples)), 0.02)
        << name;
  }
  Run("ff -i in.wav -id3v2_version 0 a.mp3 && printf 'TAG%125s' | cat a.mp3 - a.mp3 >joined");
  EXPECT_NEAR(Samples(Must(Clip("joined"))).size(), 256'000, 4000);
  Run("ff -i in.wav -id3v2_version 0 -ar 22050 b.mp3 && cat a.mp3 b.mp3 >joined");
  EXPECT_THAT(Clip("joined"), FailsWith("joins audio at 16000 and at 22050 Hz"));
}

TEST_F(WithFfmpeg, FilesThatWereCutWithoutDecodingAreWhole) {
  for (const std::string name : {"a.flac", "a.mp3", "a.ogg", "a.opus", "a.m4a", "a.webm"}) {
    for (const char* cut : {"-ss 1 -i $0", "-i $0 -ss 1", "-i $0 -t 3", "-ss 2.5 -t 3 -i $0"}) {
      SCOPED_TRACE(cut);
      Run(absl::StrReplaceAll(absl::StrCat("ff -i in.wav $0 && ff ", cut, " -c copy cut$0"),
                              {{"$0", name}}));
      ExpectAsFfmpegDecodes("cut" + name);
    }
  }
}

TEST_F(WithFfmpeg, OpusWithUnevenTimesIsRead) {
  Run("ff -i in.wav -ar 44100 -c:a libvorbis a.webm && ff -i a.webm converted.opus");
  ExpectAsFfmpegDecodes("converted.opus");
}

TEST_F(WithFfmpeg, AmrIsRead) {
  // Each frame has 20 ms in 32 bytes. This build of FFmpeg has no encoder for them.
  std::string file = "#!AMR\n";
  for (int byte = 0; byte < 32 * 400; ++byte)
    file += byte % 32 == 0 ? '\x3c' : RandomKey(byte).Below(64);
  Must(WriteFile(folder / "call.amr", file));
  ExpectAsFfmpegDecodes("call.amr");
}

TEST_F(WithFfmpeg, TagsBeforeAWavFileArePassedOver) {
  Run(R"(printf 'ID3\3\0\0\0\0\0\12%10s' | cat - in.wav >tagged.wav)");
  EXPECT_EQ(Samples(Must(Clip("tagged.wav"))), Samples(Must(Clip("in.wav"))));
}

TEST_F(WithFfmpeg, PaddingRoundOggLinksIsPassedOver) {
  Run("ff -i in.wav a.ogg && head -c 512 /dev/zero >pad && cat a.ogg pad a.ogg pad >padded");
  EXPECT_EQ(Samples(Must(Clip("padded"))).size(), 256'000);
}

TEST_F(WithFfmpeg, DamageWithinAFileIsNeverPassedOver) {
  for (const std::string name : {"a.mp3", "a.ogg", "a.opus", "a.flac", "a.m4a"}) {
    for (const char filler : {'\0', 'x'}) {
      Run("ff -i in.wav " + name);
      std::string bytes = Must(ReadFile(folder / name));
      Must(WriteFile(folder / name, bytes.replace(bytes.size() / 2, 3000, 3000, filler)));
      const absl::StatusOr<AudioClip> clip = Clip(name);
      EXPECT_THAT(clip.ok() ? ReadAudio(*clip, 16'000).status() : clip.status(),
                  FailsWith("damaged"))
          << name;
    }
  }
}

TEST_F(WithFfmpeg, AVideoWithoutSoundAndAPlaylistAreRefused) {
  Run("ff -f lavfi -i color=s=32x32:d=1 -c:v mpeg4 mute.mp4");
  EXPECT_THAT(Clip("mute.mp4"), FailsWith("has no sound track"));
  Must(WriteFile(folder / "list", "ffconcat version 1.0\nfile in.wav\n"));
  EXPECT_THAT(Clip("list"), FailsWith("cannot be read as audio"));
}

}  // namespace
}  // namespace lockstep
