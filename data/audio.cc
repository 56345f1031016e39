#include "data/audio.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <sndfile.h>
#include <soxr.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <numeric>

#include "base/file.h"
#include "base/status.h"

namespace lockstep {
namespace {

constexpr int kMinSampleRate = 1000;
constexpr int kMaxSampleRate = 768'000;

struct SoundFile {
  Descriptor descriptor;
  SF_INFO info{};
  std::unique_ptr<SNDFILE, int (*)(SNDFILE*)> handle{nullptr, sf_close};
};

absl::StatusOr<SoundFile> Open(const std::string& path) {
  SoundFile file;
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  ASSIGN_OR_RETURN(file.descriptor, OpenFile(path, O_RDONLY | O_NONBLOCK));
  struct stat about{};
  if (fstat(file.descriptor.get(), &about) != 0 || !S_ISREG(about.st_mode)) {
    return BadInput(path, ": not a regular file");
  }
  if (about.st_size == 0) return BadInput(path, ": the file is empty");
  // libsndfile keeps the error of a failed open in a global.
  static std::mutex open_mutex;
  const std::scoped_lock lock(open_mutex);
  file.handle.reset(sf_open_fd(file.descriptor.get(), SFM_READ, &file.info, SF_FALSE));
  if (!file.handle) return BadInput(path, ": cannot be read as audio: ", sf_strerror(nullptr));
  return file;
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
    return pread(file.descriptor.get(), text.data(), 1024, 0) > 0 &&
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

absl::StatusOr<std::vector<float>> ReadMono(const AudioClip& clip) {
  ASSIGN_OR_RETURN(const SoundFile file, Open(clip.path));
  if (clip.start > 0 && sf_seek(file.handle.get(), clip.start, SEEK_SET) < 0) {
    return BadInput(clip.path, ": cannot seek to sample ", clip.start);
  }
  constexpr int64_t kChunk = 4096;
  const int channels = file.info.channels;
  std::vector<float> mono(clip.samples);
  std::vector<float> frames(channels > 1 ? kChunk * channels : 0);
  for (int64_t done = 0; done < clip.samples; done += kChunk) {
    const int64_t wanted = std::min(kChunk, clip.samples - done);
    if (sf_readf_float(file.handle.get(), channels > 1 ? frames.data() : &mono[done], wanted) !=
        wanted) {
      return BadInput(clip.path, ": damaged or truncated after sample ", clip.start + done);
    }
    for (int64_t i = 0; channels > 1 && i < wanted; ++i) {
      const float* frame = &frames[i * channels];
      mono[done + i] = std::accumulate(frame, frame + channels, 0.0F) / channels;
    }
  }
  // Full scale is 1, but some programs write floats on the scale of 16-bit integers.
  constexpr float kMaxSample = 1e6;
  if (!std::ranges::all_of(mono, [](float sample) { return std::abs(sample) <= kMaxSample; })) {
    return BadInput(clip.path, ": holds samples that are not finite, or beyond ", kMaxSample);
  }
  return mono;
}

}  // namespace

absl::StatusOr<AudioClip> ProbeAudio(const std::string& path) {
  ASSIGN_OR_RETURN(const SoundFile file, Open(path));
  if (file.info.samplerate < kMinSampleRate || file.info.samplerate > kMaxSampleRate) {
    return BadInput(path, ": its rate of ", file.info.samplerate, " Hz is not from ",
                    kMinSampleRate, " to ", kMaxSampleRate);
  }
  if (file.info.frames <= 0) return BadInput(path, ": holds no samples");
  if (file.info.frames == SF_COUNT_MAX) {
    return BadInput(path, ": truncated, or written without its length");
  }
  if (IsCut(file) || !HasLastSample(file)) {
    return BadInput(path, ": truncated: it ends before its stated end");
  }
  return AudioClip{.path = path, .sample_rate = file.info.samplerate, .samples = file.info.frames};
}

int64_t ResampledLength(const AudioClip& clip, int sample_rate, double speed) {
  return std::llround(static_cast<double>(clip.samples) * sample_rate / (clip.sample_rate * speed));
}

absl::StatusOr<std::vector<float>> ReadAudio(const AudioClip& clip, int sample_rate, double speed) {
  ASSIGN_OR_RETURN(std::vector<float> samples, ReadMono(clip));
  if (clip.sample_rate * speed == sample_rate) return samples;
  std::vector<float> resampled(ResampledLength(clip, sample_rate, speed));
  const soxr_quality_spec_t quality = soxr_quality_spec(SOXR_HQ, 0);
  // soxr builds shared FFT tables on first use, without a lock unless it has OpenMP.
  static std::mutex soxr_mutex;
  const std::scoped_lock lock(soxr_mutex);
  if (const soxr_error_t error = soxr_oneshot(
          clip.sample_rate * speed, sample_rate, 1, samples.data(), samples.size(), nullptr,
          resampled.data(), resampled.size(), nullptr, nullptr, &quality, nullptr)) {
    return absl::InternalError(absl::StrCat(clip.path, ": cannot resample: ", error));
  }
  return resampled;
}

}  // namespace lockstep
