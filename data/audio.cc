#include "data/audio.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <sndfile.h>
#include <soxr.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <mutex>
#include <numeric>

#include "base/status.h"
#include "data/speed_change.h"

namespace lockstep {
namespace {

constexpr int kMinSampleRate = 1000;
constexpr int kMaxSampleRate = 768'000;
constexpr int64_t kChunk = 4096;

// Where a WAV file states that its samples take 0 bytes, as some programs do on a pipe; or -1.
int64_t FindZeroDataSize(const AudioBytes& bytes) {
  std::array<char, 1024> buffer{};
  const std::string_view head(buffer.data(), bytes.Read(0, buffer.data(), buffer.size()));
  if (!head.starts_with("RIFF")) return -1;
  for (size_t chunk = 12; chunk + 8 <= head.size();) {
    uint32_t size = 0;
    std::memcpy(&size, &head[chunk + 4], sizeof size);
    if (head.substr(chunk, 4) == "data") return size == 0 ? static_cast<int64_t>(chunk) + 4 : -1;
    chunk += size_t{8} + size + size % 2;
  }
  return -1;
}

// A source's bytes as libsndfile sees them.
struct Stream {
  static Stream& Of(void* self) { return *static_cast<Stream*>(self); }

  static sf_count_t Seek(sf_count_t offset, int from, void* self) {
    Stream& stream = Of(self);
    const int64_t base = from == SEEK_SET   ? 0
                         : from == SEEK_CUR ? stream.position
                                            : stream.bytes.size;
    int64_t position = 0;
    if (__builtin_add_overflow(base, offset, &position) || position < 0) return -1;
    return stream.position = position;
  }

  static sf_count_t Read(void* to, sf_count_t count, void* self) {
    Stream& stream = Of(self);
    char* bytes = static_cast<char*>(to);
    count = stream.bytes.Read(stream.position, bytes, count);
    // The largest size means "to the end".
    for (int64_t byte = 0; stream.zero_data_size >= 0 && byte < 4; ++byte) {
      const int64_t index = stream.zero_data_size + byte - stream.position;
      if (index >= 0 && index < count) bytes[index] = '\xff';
    }
    stream.position += count;
    return count;
  }

  AudioBytes bytes;
  int64_t zero_data_size = -1;
  int64_t position = 0;
};

struct SoundFile {
  std::unique_ptr<Stream> stream;
  SF_INFO info{};
  std::unique_ptr<SNDFILE, int (*)(SNDFILE*)> handle{nullptr, sf_close};
};

absl::StatusOr<SoundFile> Open(const AudioSource& source) {
  ASSIGN_OR_RETURN(const AudioBytes bytes, OpenAudioBytes(source));
  if (bytes.size == 0)
    return BadInput(source.Name(), source.is_command ? ": prints nothing" : ": the file is empty");
  SoundFile file{std::make_unique<Stream>(bytes, FindZeroDataSize(bytes))};
  SF_VIRTUAL_IO calls{.get_filelen = [](void* self) { return Stream::Of(self).bytes.size; },
                      .seek = Stream::Seek,
                      .read = Stream::Read,
                      .tell = [](void* self) { return Stream::Of(self).position; }};
  // libsndfile keeps the error of a failed open in a global.
  static std::mutex open_mutex;
  const std::scoped_lock lock(open_mutex);
  file.handle.reset(sf_open_virtual(&calls, SFM_READ, &file.info, file.stream.get()));
  if (file.handle) return file;
  return BadInput(source.Name(), ": cannot be read as audio: ", sf_strerror(nullptr));
}

// The number after `label` in `text`, or -1.
int64_t NumberAfter(std::string_view text, std::string_view label) {
  const size_t at = text.find(label);
  if (at == std::string_view::npos) return -1;
  return std::strtoll(std::string(text.substr(at + label.size(), 24)).c_str(), nullptr, 10);
}

// libsndfile shortens a stated length to what is there, and tells of that in its log alone.
bool IsCut(const SoundFile& file) {
  std::array<char, 4096> text{};
  if ((file.info.format & SF_FORMAT_TYPEMASK) == SF_FORMAT_NIST) {
    return file.stream->bytes.Read(0, text.data(), 1024) > 0 &&
           NumberAfter(text.data(), "sample_count -i") > file.info.frames;
  }
  sf_command(file.handle.get(), SFC_GET_LOG_INFO, text.data(), text.size() - 1);
  // Programs that write to a pipe state a size from about here up.
  constexpr int64_t kUnknownSize = 0x7ff00000;
  for (const std::string_view line : absl::StrSplit(text.data(), '\n')) {
    if (absl::StrContains(line, "Last page lacks an end-of-stream bit")) return true;
    const std::string_view name = absl::StripAsciiWhitespace(line.substr(0, line.find(':')));
    // In WAV, AIFF, AU, W64 and RF64.
    constexpr std::string_view kSizes[] = {"data", "SSND", "Data Size", "riff", "Riff size"};
    if (std::ranges::count(kSizes, name) == 0) continue;
    const int64_t stated = NumberAfter(line, ":");
    const int64_t present = NumberAfter(line, "(should be");
    if (present >= 0 && present < stated && stated < kUnknownSize) return true;
  }
  return false;
}

bool HasLastSample(const SoundFile& file) {
  std::vector<float> frame(file.info.channels);
  return sf_seek(file.handle.get(), file.info.frames - 1, SEEK_SET) >= 0 &&
         sf_readf_float(file.handle.get(), frame.data(), 1) == 1;
}

// Whether an MP3 file's first frame, after any ID3 tag, states the length.
bool StatesMp3Length(const AudioBytes& bytes) {
  std::string head(256, '\0');
  bytes.Read(0, head.data(), std::ssize(head));
  if (head.starts_with("ID3")) {
    int64_t tag_bytes = 0;
    for (const char digit : head.substr(6, 4)) tag_bytes = tag_bytes << 7 | (digit & 0x7f);
    bytes.Read(10 + tag_bytes, head.data(), std::ssize(head));
  }
  return absl::StrContains(head, "Xing") || absl::StrContains(head, "Info");
}

// Where it does not, libsndfile guesses from the file's size, and reads no further than its guess.
absl::StatusOr<int64_t> CountMp3Samples(const SoundFile& file) {
  std::vector<float> frames(kChunk * file.info.channels);
  int64_t samples = 0;
  while (const int64_t count = sf_readf_float(file.handle.get(), frames.data(), kChunk))
    samples += count;
  constexpr int64_t kMaxTagBytes = 2048;
  if (samples > 0 && file.stream->bytes.size - file.stream->position <= kMaxTagBytes)
    return samples;
  return BadInput(
      "an MP3 file that states no length, and cannot be read to its end; encode it again");
}

bool IsMp3(const SoundFile& file) {
  return (file.info.format & SF_FORMAT_TYPEMASK) == SF_FORMAT_MPEG;
}

bool Seek(const SoundFile& file, int64_t sample) {
  // An MP3 frame borrows bits from those before it, and the decoder goes back too few of them.
  const int64_t early = IsMp3(file) ? std::min<int64_t>(sample, 16'384) : 0;
  std::vector<float> dropped(early * file.info.channels);
  return sf_seek(file.handle.get(), sample - early, SEEK_SET) >= 0 &&
         sf_readf_float(file.handle.get(), dropped.data(), early) == early;
}

absl::StatusOr<std::vector<float>> ReadMono(const AudioClip& clip) {
  ASSIGN_OR_RETURN(const SoundFile file, Open(clip.source));
  const int channels = file.info.channels;
  if (file.info.samplerate != clip.sample_rate || clip.channel >= channels)
    return BadInput(clip.source.Name(), ": has changed since it was listed");
  if (clip.start > 0 && !Seek(file, clip.start)) {
    return BadInput(clip.source.Name(), ": cannot seek to sample ", clip.start);
  }
  std::vector<float> mono(clip.samples);
  std::vector<float> frames(channels > 1 ? kChunk * channels : 0);
  for (int64_t done = 0; done < clip.samples; done += kChunk) {
    const int64_t wanted = std::min(kChunk, clip.samples - done);
    if (sf_readf_float(file.handle.get(), channels > 1 ? frames.data() : &mono[done], wanted) !=
        wanted) {
      return BadInput(clip.source.Name(), ": damaged or truncated after sample ",
                      clip.start + done);
    }
    for (int64_t i = 0; channels > 1 && i < wanted; ++i) {
      const float* frame = &frames[i * channels];
      mono[done + i] = clip.channel == kAllChannels
                           ? std::accumulate(frame, frame + channels, 0.0F) / channels
                           : frame[clip.channel];
    }
  }
  // Full scale is 1, but some programs write floats on the scale of 16-bit integers.
  constexpr float kMaxSample = 1e6;
  // A loop that does not stop early is vectorized.
  int32_t unusual = 0;
  for (const float sample : mono) unusual |= std::abs(sample) <= kMaxSample ? 0 : 1;
  if (unusual != 0) {
    return BadInput(clip.source.Name(), ": holds samples that are not finite, or beyond ",
                    kMaxSample);
  }
  return mono;
}

}  // namespace

absl::StatusOr<AudioHeader> ProbeAudio(const AudioSource& source) {
  ASSIGN_OR_RETURN(const SoundFile file, Open(source));
  AudioHeader header{file.info.samplerate, file.info.channels, file.info.frames};
  if (header.sample_rate < kMinSampleRate || header.sample_rate > kMaxSampleRate) {
    return BadInput(source.Name(), ": its rate of ", header.sample_rate, " Hz is not from ",
                    kMinSampleRate, " to ", kMaxSampleRate);
  }
  if (header.samples <= 0) return BadInput(source.Name(), ": holds no samples");
  if (header.samples == SF_COUNT_MAX)
    return BadInput(source.Name(), ": truncated, or written without its length");
  if (IsMp3(file) && !StatesMp3Length(file.stream->bytes)) {
    ASSIGN_OR_RETURN(header.samples, At(source.Name(), CountMp3Samples(file)));
    return header;
  }
  if (!IsCut(file) && HasLastSample(file)) return header;
  return BadInput(source.Name(), ": truncated: it ends before its stated end");
}

int64_t ResampledLength(const AudioClip& clip, int sample_rate, double speed) {
  return std::llround(static_cast<double>(clip.samples) * sample_rate /
                      (clip.sample_rate * clip.speed * speed));
}

absl::StatusOr<std::vector<float>> ReadAudio(const AudioClip& clip, int sample_rate, double speed) {
  ASSIGN_OR_RETURN(std::vector<float> samples, ReadMono(clip));
  const double played_rate = clip.sample_rate * clip.speed * speed;
  if (played_rate == sample_rate) return samples;
  const int64_t size = ResampledLength(clip, sample_rate, speed);
  if (clip.sample_rate == sample_rate) {
    if (auto changed = ChangeSpeed(samples, clip.speed * speed, size)) return *std::move(changed);
  }
  std::vector<float> resampled(size);
  const soxr_quality_spec_t quality = soxr_quality_spec(SOXR_HQ, 0);
  // Threads need no lock: with linear phase, soxr's vector engine uses none of its shared tables.
  if (const soxr_error_t error =
          soxr_oneshot(played_rate, sample_rate, 1, samples.data(), samples.size(), nullptr,
                       resampled.data(), resampled.size(), nullptr, nullptr, &quality, nullptr)) {
    return absl::InternalError(absl::StrCat(clip.source.Name(), ": cannot resample: ", error));
  }
  return resampled;
}

}  // namespace lockstep
